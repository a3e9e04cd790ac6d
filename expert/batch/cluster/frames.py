"""Runs a Dask frame lazily, a partition at a time."""

from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from expert.batch.cluster.serialization import make_task, serialize
from expert.batch.starting import batch_runner
from expert.engine.compiled import compiled_kb
from expert.errors import ExpertError
from expert.io.cells import Notation

if TYPE_CHECKING:
    from expert.api.knowledge_base import KnowledgeBase


def run_dask(kb: "KnowledgeBase", frame: Any, dates: str | None, decimal: str | None, **options: Any) -> Any:
    """The options are those of `run_table`."""
    from dask.dataframe import DataFrame
    from dask.delayed import delayed

    if not isinstance(frame, DataFrame):
        raise ExpertError(f"a table on Dask is a DataFrame, not a {type(frame).__name__}")
    work = partial(_run_partition, kb, options | {"notation": Notation(dates, decimal)})
    # The added columns depend only on the headings, so a table with no rows gives them, or the fault in one.
    meta = work(frame._meta)
    payload = serialize(work)
    shared = delayed(payload, name=f"knowledge-base-{sha256(payload).hexdigest()}", traverse=False)
    return frame.map_partitions(
        make_task(), shared, meta=meta, token="run-table", enforce_metadata=False, transform_divisions=False
    )


def _run_partition(kb: "KnowledgeBase", options: dict[str, Any], partition: Any) -> Any:
    from expert.batch.frames.pandas_frames import run_pandas

    # Dask takes a column of Python's lists for text, and cannot write it to Parquet.
    return run_pandas(
        partition, partial(batch_runner, compiled_kb(kb), **options), kb.inputs, arrow_lists=True
    )
