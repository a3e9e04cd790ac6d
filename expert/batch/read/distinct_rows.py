"""Groups the rows that must have the same results, so that only one of each group has to be run."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from expert.engine.cases.columns import Column, DictionaryColumn, factorize
from expert.operators.base import Indices


class RowGroups(NamedTuple):
    """A partition of a batch's rows into groups, each with one row that represents it."""

    columns: dict[str, Column]
    """The cells of the representatives."""
    representatives: Indices
    """The index of each representative in the batch."""
    group_of_row: Indices
    """For each row of the batch, the number of its group."""


def group_equal_rows(columns: Mapping[str, Column], count: int) -> RowGroups | None:
    """Groups the rows whose cells are all equal. Returns None if some cell is a list or the like."""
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
    kept = {name: DictionaryColumn(cells.distinct, cells.codes.take(firsts)) for name, cells in coded.items()}
    return RowGroups({**kept}, firsts, places)
