"""A release in forms that run without Python: one file a target, each written from a `Portable`."""
