"""The private Table 1. `build.py` has the privacy argument, and `queries.py` all that touches a row."""
