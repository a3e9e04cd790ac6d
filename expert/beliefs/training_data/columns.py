"""A column of training data: as it is read, and once it has a type."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array
from expert.values.number import is_number

Codes = NDArray[np.intp]


class Cells(NamedTuple):
    """A column of unparsed cells, dictionary-encoded."""

    distinct: list[str]
    codes: Codes
    """Each row's index into `distinct`."""


Raw = Cells | Array
"""A column with no type yet: its cells, or an array if it was found to hold only numbers."""


class Labels(NamedTuple):
    states: tuple[str, ...]
    codes: Codes
    """Each row's index into `states`, or `len(states)` for a missing value."""


class Numbers(NamedTuple):
    values: Array
    """With NaN for a missing value."""
    bins: int | None = None


class Texts(NamedTuple):
    texts: Sequence[str]


Column = Labels | Numbers | Texts


def read_number(cell: str) -> float:
    """Returns the cell's finite number, or else NaN."""
    number = float(cell) if is_number(cell := cell.replace("−", "-")) else math.nan
    return math.nan if math.isinf(number) else number


def equal_count_edges(values: Array, bins: int) -> Array:
    """Returns the edges of bins of about equal counts, cut halfway between neighbouring values."""
    distinct, counts = np.unique(values, return_counts=True)
    under = counts.cumsum()[:-1]
    wanted = np.arange(1, bins) * len(values) / bins
    gaps = (
        ((under[:-1] + under[1:]) / 2).searchsorted(wanted) if bins < len(distinct) else np.arange(len(under))
    )
    return np.unique([distinct[0], *(distinct[gaps] / 2 + distinct[gaps + 1] / 2), distinct[-1]])
