"""Runs a Dask frame lazily, a partition at a time."""

from functools import partial
from hashlib import sha256
from typing import Any

from dask.dataframe import DataFrame
from dask.delayed import delayed

from expert.batch.cluster.serialization import make_task, serialize
from expert.batch.frames.pandas_frames import run_pandas
from expert.batch.runner import RunnerFactory
from expert.errors import ExpertError


def run_dask(frame: Any, make_runner: RunnerFactory, inputs: list[str]) -> Any:
    if not isinstance(frame, DataFrame):
        raise ExpertError(f"a table on Dask is a DataFrame, not a {type(frame).__name__}")
    # Dask takes a column of Python's lists for text, and cannot write it to Parquet.
    work = partial(run_pandas, make_runner=make_runner, inputs=inputs, arrow_lists=True)
    # The added columns depend only on the headings, so a frame with no rows gives them, or the error in one.
    meta = work(frame._meta)
    payload = serialize(work)
    shared = delayed(payload, name=f"knowledge-base-{sha256(payload).hexdigest()}", traverse=False)
    return frame.map_partitions(
        make_task(), shared, meta=meta, token="run-table", enforce_metadata=False, transform_divisions=False
    )
