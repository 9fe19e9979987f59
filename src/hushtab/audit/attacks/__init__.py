"""Membership attacks. Each turns observations into a score for every row: higher means "member"."""
