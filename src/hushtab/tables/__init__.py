"""Schemas, cell parsing and file readers."""
