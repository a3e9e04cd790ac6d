"""Turns columns into the variables of a network, which all have states."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array
from expert.beliefs.training_data.columns import Labels, Numbers, equal_count_edges, read_number
from expert.learning.writing import short_midpoint
from expert.util.text import fold
from expert.values import show_value
from expert.values.yes_no import TRUTHS_OF_STATES

Parents = list[tuple[int, ...]]
"""For each variable, the places of its parents."""
Codes = NDArray[np.int32]

_MOST_DEFAULT_BINS = 10


class DiscreteColumn(NamedTuple):
    """A variable of the network, with its state in each row."""

    name: str
    states: tuple[str, ...]
    codes: Codes
    """Each row's place among the states. One past the last is a missing value."""
    is_hidden: bool = False
    """Whether the data has no column for the variable."""
    cuts: tuple[float, ...] | None = None
    """For a number, where each state but the first begins."""

    @property
    def size(self) -> int:
        return len(self.states)

    @property
    def has_gaps(self) -> bool:
        return bool(self.codes.max(initial=0) == self.size)


def from_column(name: str, column: Labels | Numbers, bins: int | None) -> DiscreteColumn:
    if isinstance(column, Labels):
        return DiscreteColumn(name, column.states, column.codes.astype(np.int32))
    values = _present(column)
    cuts = _cuts(values, bins) if len(values) else []
    ends = list(map(show_value, cuts))
    between = [f"{low} to {high}" for low, high in pairwise(ends)]
    states = (f"under {ends[0]}", *between, f"{ends[-1]} or more") if cuts else ("any",)
    return _binned(name, column, states, cuts)


def with_states(name: str, column: Labels | Numbers, states: tuple[str, ...]) -> DiscreteColumn | None:
    """Returns the column with these states, if each of its values is among them."""
    if isinstance(column, Numbers):
        ordered = sorted(states, key=read_number)
        levels = np.array(list(map(read_number, ordered)))
        if not (np.diff(levels) > 0).all() or not np.isin(_present(column), levels).all():
            return None
        return _binned(name, column, tuple(ordered), (levels[:-1] / 2 + levels[1:] / 2).tolist())
    places = {fold(state): place for place, state in enumerate(states)}
    if any(fold(value) not in places for value in column.states):
        sides = [TRUTHS_OF_STATES.get(fold(state)) for state in states]
        own = {TRUTHS_OF_STATES.get(fold(value)): value for value in column.states}
        if len(sides) != 2 or set(sides) != {True, False} or None in own or len(own) < len(column.states):
            return None
        # Keep the table's spelling, such as y for TRUE, since its rows will be run as they are written.
        spelt = tuple(own.get(side, state) for side, state in zip(sides, states, strict=True))
        return with_states(name, column, spelt)
    order = [*(places[fold(value)] for value in column.states), len(states)]
    return DiscreteColumn(name, states, np.array(order, np.int32).take(column.codes))


def configurations(family: Sequence[DiscreteColumn], spare: int = 0) -> Codes:
    """Returns each row's index in a CPT over these variables. With `spare=1`, missing is a state too."""
    places = family[0].codes.copy()
    for variable in family[1:]:
        places *= variable.size + spare
        places += variable.codes
    return places


def _present(column: Numbers) -> Array:
    return column.values[~np.isnan(column.values)]


def _binned(name: str, column: Numbers, states: tuple[str, ...], cuts: list[float]) -> DiscreteColumn:
    codes = np.where(np.isnan(column.values), len(states), np.searchsorted(cuts, column.values, "right"))
    return DiscreteColumn(name, states, codes.astype(np.int32), cuts=tuple(cuts))


def _cuts(values: Array, bins: int | None) -> list[float]:
    distinct = np.unique(values)
    if bins is None:
        by_rows = min(max(round(len(values) ** (1 / 3)), 2), _MOST_DEFAULT_BINS)
        bins = len(distinct) if len(distinct) <= _MOST_DEFAULT_BINS else by_rows
    edges = equal_count_edges(values, min(bins, len(distinct)))[1:-1] if len(distinct) > 1 else np.empty(0)
    above = distinct.searchsorted(edges)
    # A cut is written with 15 digits, and must read back as it is.
    return sorted({float(f"{cut:.15g}") for cut in map(short_midpoint, distinct[above - 1], distinct[above])})
