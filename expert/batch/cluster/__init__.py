"""Tables in many parts, on this machine or on a Dask cluster. Dask is imported only when it is used."""

from expert.batch.cluster.frames import run_dask

__all__ = ["run_dask"]
