"""Runs a polars frame, now or when it is collected."""

from collections.abc import Callable
from typing import Any

import polars as pl

from expert.tables.headings import distinct_names
from expert.tables.runner import TableRun


def cells_of(column: pl.Series) -> Any:
    if column.dtype == pl.Object:
        return column.to_list()
    if str(column.dtype) in ("Int128", "UInt128"):  # Arrow has no such numbers, nor older polars the second.
        column = column.cast(pl.String)
    return column.to_arrow(compat_level=pl.CompatLevel.newest() if column.dtype == pl.String else None)


def run_polars(
    frame: pl.DataFrame | pl.LazyFrame, start: Callable[[dict[str, str]], TableRun]
) -> pl.DataFrame | pl.LazyFrame:
    schema = frame.collect_schema()
    run = start(distinct_names(schema.names()))
    renamed = dict(zip(schema, run.kept_names(schema, run.schema.names), strict=True))

    def with_results(rows: pl.DataFrame) -> pl.DataFrame:
        added = pl.DataFrame(run.run(rows, rows.height).as_arrow(is_large=True))
        return rows.rename(renamed).hstack(added) if rows.width else added

    if isinstance(frame, pl.DataFrame):
        return with_results(frame)
    after = with_results(pl.DataFrame(schema=schema)).schema
    return frame.map_batches(
        with_results,
        schema=after,
        streamable=True,
        slice_pushdown=True,
        predicate_pushdown=False,
        projection_pushdown=False,
    )
