"""Scores release methods and their peers on the same splits of a folder of tables."""
