"""Rows that must come to the same results, so that only one of each kind has to be run."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from expert.compiler.program.declarations import Attribute
from expert.engine.cases.columns import Column, DictionaryColumn, factorize
from expert.operators.base import Array, Indices


class RowGroups(NamedTuple):
    columns: dict[str, Column]
    """With one row of each kind."""
    representatives: Indices
    """Where those were."""
    group_of_row: Indices
    """For each row of the whole, the place of the one that stands for it."""
    numbers: dict[Attribute, Array]
    """For each row of the whole, its own value for these goals, or NaN for that of its kind."""


def group_equal_rows(columns: Mapping[str, Column], count: int) -> RowGroups | None:
    """None if some cell is a list or the like."""
    coded, rows, span = {}, np.zeros(count, np.int64), 1
    for name, cells in columns.items():
        try:
            distinct, codes = factorize(cells)
        except TypeError:
            return None
        if (span := span * len(distinct)) > 2**62:
            rows, span = np.unique(rows, return_inverse=True)[1], count * len(distinct)
        rows, coded[name] = rows * len(distinct) + codes.astype(np.int64), DictionaryColumn(distinct, codes)
    _, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
    return row_groups_of(coded, firsts, places, {})


def row_groups_of(
    columns: Mapping[str, Column], rows: Indices, places: Indices, numbers: dict[Attribute, Array]
) -> RowGroups:
    return RowGroups(
        {name: _take_rows(cells, rows) for name, cells in columns.items()}, rows, places, numbers
    )


def _take_rows(cells: Column, rows: Indices) -> Column:
    if isinstance(cells, DictionaryColumn):
        return DictionaryColumn(cells.distinct, cells.codes.take(rows))
    return cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in rows.tolist()]
