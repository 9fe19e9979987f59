"""Trusted storage of private rows: in memory, spilled to disk, or on a Dask cluster."""
