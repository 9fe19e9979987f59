"""The guarantee, and the one door to private rows."""
