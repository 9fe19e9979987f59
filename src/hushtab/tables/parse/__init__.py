"""Cells, as numbers, dates and levels. Each is parsed by itself."""
