"""Making, saving and opening releases."""
