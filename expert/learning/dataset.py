"""The typed columns that every learner takes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.training_data.columns import Column, Labels, Numbers, Texts
from expert.errors import ExpertError
from expert.util.text import fold

FIRST_DAY = date(1970, 1, 1)


@dataclass(frozen=True)
class Dataset:
    """Past cases, with a type for each column and notes on how they were read."""

    source: str
    """The name of the file, without its folder."""
    target: str | None
    columns: dict[str, Column]
    """By the names of their attributes, in the order of the table, with the target among them."""
    headings: dict[str, str]
    """Each column's heading as it is in the table."""
    size: int
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each of the other columns is not used."""
    notes: tuple[str, ...] = ()
    """What else the user should know about how the table was read."""
    skipped: str = ""
    """A note on the rows that repeat the headings. They change nothing that is learned."""
    markers: tuple[str, ...] = ()
    """The cells that stand for missing values, besides `?` and an empty one."""
    lines: NDArray[np.intp] | None = None
    """Each row's line in the file."""
    ambiguous_names: frozenset[str] = frozenset()
    """The columns whose attribute name could come from more than one heading."""
    dated: dict[str, str] = field(default_factory=dict)
    """Maps each column that counts days from `FIRST_DAY` to the date attribute that it is computed from."""

    @property
    def features(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if name != self.target}

    @property
    def names(self) -> set[str]:
        """The names that its attributes take, in lower case."""
        return set(map(fold, [*self.columns, *self.dated.values()]))

    def labels(self, needed_by: str) -> Labels:
        """Returns the target column, which must hold classes."""
        if not isinstance(column := self.columns.get(self.target or ""), Labels):
            raise ExpertError(f"{needed_by} needs a target that is a column of categories")
        return column

    def rows(self, chosen: NDArray[np.intp]) -> Dataset:
        """Returns a dataset of only these rows. A column keeps all its states."""
        columns = {name: _rows(column, chosen) for name, column in self.columns.items()}
        lines = None if self.lines is None else self.lines[chosen]
        return replace(self, columns=columns, size=len(chosen), lines=lines)


def _rows(column: Column, chosen: NDArray[np.intp]) -> Column:
    if isinstance(column, Labels):
        return column._replace(codes=column.codes[chosen])
    if isinstance(column, Numbers):
        return column._replace(values=column.values[chosen])
    return Texts([column.texts[row] for row in chosen.tolist()])
