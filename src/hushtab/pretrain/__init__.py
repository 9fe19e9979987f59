"""Synthetic priors, and the one training loop."""
