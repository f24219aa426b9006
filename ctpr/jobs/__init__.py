"""Whole-corpus work that streams, in one process or on a Dask cluster, with the same result."""
