"""Opens the data to learn from, in a file or in memory. Its messages name the flags of `expert learn`."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.specification import Grid, SheetFile
from expert.beliefs.training_data.columns import Cells, Raw
from expert.beliefs.training_data.dataset import Dataset, key_of
from expert.engine.cases.columns import factorize
from expert.errors import ExpertError
from expert.io.cells import Notation, one_line
from expert.io.cells.notation import DECIMAL_MARKS
from expert.io.formats.opening import open_reader
from expert.io.formats.suffixes import READ_FORMATS
from expert.io.formats.whole_sheet import has_typed_cells
from expert.learning.naming import attribute_names
from expert.util.files import LARGEST_DATA, read_bytes
from expert.util.text import fold, listing, meant, suggesting


def _place_of(wanted: str, *lists: list[str]) -> int | None:
    """Returns the position of a name in any of the lists, preferring the closest spelling."""
    spellings: list[Callable[[str], str]] = [one_line, fold, key_of]
    for spelt, known in product(spellings, lists):
        if spelt(wanted) in (forms := list(map(spelt, known))):
            return forms.index(spelt(wanted))
    return None


class TrainingSource(Dataset):
    """Training data whose columns are named as attributes."""

    def __init__(self, source: SheetFile | Grid, target: str | None, headings: Sequence[str] | None) -> None:
        self._target = target
        self.title = Path(source.name).name if isinstance(source, SheetFile) else "a table"
        super().__init__(source, target, headings)

    def _named(self, headings: list[str]) -> list[str]:
        for heading, times in Counter(map(one_line, headings)).items():
            if heading and times > 1:
                raise self.error(None, f"two columns are called {heading}", "Rename one.")
        return attribute_names(headings, None if self._target is None else _place_of(self._target, headings))

    def option(self, name: str, *items: str) -> str:
        value = ",".join(item.strip('"') for item in items)
        return f"--{name} {value if name == 'columns' or value.isidentifier() else shlex.quote(value)}"

    def find(self, wanted: str) -> str | None:
        """Returns the name of the column that has this heading or this name."""
        place = _place_of(wanted, self.headings, self.names)
        return None if place is None else self.names[place]

    def column(self, wanted: str, flag: str) -> str:
        if name := self.find(wanted):
            return name
        near = meant(wanted, self.names)
        hint = suggesting(near, f"The columns are {listing(self.names, 'and')}.")
        raise ExpertError(f"--{flag}: there is no column {wanted}. {hint}")


class _InMemory(TrainingSource):
    """Columns that are given as lists or arrays, or come from a data frame."""

    def __init__(self, columns: list[tuple[Any, Any]], target: str | None, notation: Notation) -> None:
        super().__init__(Grid([str(heading) for heading, _ in columns], []), target, None)
        self.notation = notation
        self._columns = [self._cells(str(heading), cells) for heading, cells in columns]
        self.places = range(max(map(len, self._columns), default=0))
        for heading, cells in zip(self.headings, self._columns, strict=True):
            if len(cells) != len(self.places):
                problem = f"the column {heading} has {len(cells)} cells, and another has {len(self.places)}"
                raise self.error(None, problem, "Give each a cell for every row.")
        if not self.places:
            raise self.error(None, "there are no rows to learn from", "Add some.")

    def error(self, place: int | None, message: str, suggestion: str) -> ExpertError:
        row = "" if place is None else f"row {place + 1}: "
        return ExpertError(f"{row}{message}. {suggestion}")

    def _cells(self, heading: str, column: Any) -> Any:
        if hasattr(column, "isna") and column.isna().any():  # A data frame has its own marks for gaps.
            return [None if is_gap else cell for cell, is_gap in zip(column, column.isna(), strict=True)]
        if np.ma.isMaskedArray(column):
            return column.tolist()
        if hasattr(column, "__array__") and np.ndim(column) == 1:
            column = np.asarray(column)
            return column.astype(str).astype(float) if column.dtype in (np.float32, np.float16) else column
        if isinstance(column, Sequence) and not isinstance(column, str | bytes):
            return column
        raise self.error(
            None, f"the column {heading} is not a list or an array", "Give it a cell for each row."
        )

    def columns(self, stated: Mapping[str, str]) -> list[Raw]:
        return [
            self._raw(place, stated.get(name) in (None, "numbers")) for place, name in enumerate(self.names)
        ]

    def _raw(self, place: int, may_be_numbers: bool) -> Raw:
        cells = self._columns[place]
        is_numeric = isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf"
        if may_be_numbers and is_numeric and not np.isinf(cells).any():
            numbers: Array = cells.astype(float)
            return numbers
        try:
            distinct, codes = factorize(cells)
        except TypeError:
            problem = f"the column {self.headings[place]} has a cell that is a list or the like"
            raise self.error(None, problem, "Give each cell one value.") from None
        # NaN != NaN, so each came out as a distinct cell. Merge them into one missing value.
        texts, merged = factorize(list(map(self._text, distinct)))
        return Cells(list(texts), merged.take(codes))

    def _text(self, cell: Any) -> str:
        text = "" if cell is None or cell != cell else str(cell)
        mark = DECIMAL_MARKS[self.notation.mark or "point"]
        return text.replace(".", mark) if isinstance(cell, Number) else text


def open_source(
    table: Any, target: str | None, headings: Sequence[str] | None, notation: Notation, sheet: str | None
) -> TrainingSource:
    path = Path(table) if isinstance(table, str | os.PathLike) else None
    if sheet is not None and not (path and has_typed_cells(str(path))):
        raise ExpertError("--sheet is for a workbook. This table has no sheets.")
    if path and READ_FORMATS.get(path.suffix.lower()) != "parquet":
        file = SheetFile(str(path), read_bytes(path, LARGEST_DATA), notation, sheet)
        return TrainingSource(file, target, headings)
    refuse_encoding(notation)
    if headings:
        raise ExpertError("--columns is for a file with no headings. These columns have names already.")
    source = _InMemory(columns_of(_parquet(path) if path else table), target, notation)
    source.title = path.name if path else source.title
    return source


def _parquet(path: Path) -> Any:
    import pyarrow as pa

    return pa.Table.from_batches([block.cells for block in open_reader(path).all_blocks()])


def refuse_encoding(notation: Notation) -> None:
    """Raises an error if an encoding is given, for data that is not in a text file."""
    if notation.encoding:
        raise ExpertError(
            f"{notation.option('encoding', notation.encoding)} is for a text file. Leave it out."
        )


def columns_of(table: Any) -> list[tuple[Any, Any]]:
    """Returns each heading with its cells."""
    if hasattr(table, "items"):
        return list(table.items())
    if hasattr(table, "collect_schema"):  # polars, which may be lazy
        table = table.lazy().collect().to_arrow()
    if not hasattr(table, "column_names"):
        given = type(table).__name__
        raise ExpertError(f"a table is a file, a dict of columns or a data frame, not a {given}")
    return list(zip(table.column_names, table.columns, strict=True))
