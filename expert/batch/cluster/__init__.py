"""Runs a batch that comes in many parts, locally or on Dask, which is imported only when it is used.

For files, read `pattern`, `parts`, `running` and `folder`. `connection` and `serialization` talk to the
cluster.
"""
