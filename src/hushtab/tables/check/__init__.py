"""Exact diagnostics of a table. They are private: for its owner only, and never part of a release."""
