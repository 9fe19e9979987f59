"""Private preprocessing, shared by every method."""
