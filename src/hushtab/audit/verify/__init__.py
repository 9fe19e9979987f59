"""Attacks this installation's own privacy claim, on made-up tables."""
