"""Edits to an in-context model's attention that make it leak less. None is a guarantee."""
