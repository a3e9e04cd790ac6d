"""Reads a sheet that is held whole in memory: facts, a decision table or training data."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from expert.errors import Diagnostic, ExpertError, LoadError, LoadWarning
from expert.io.cells import AmbiguousCell, RepeatedHeadings, SheetLayout, SheetRow, find_headings
from expert.io.cells.layout import MOST_NOTES_BELOW_TOTALS, find_totals
from expert.io.cells.notation import CLAUSE, DECIMAL_MARKS, Notation
from expert.io.cells.spellings import FORMULA_ERRORS, InexactFloat, word_formula_error
from expert.io.formats.csv_reading import CsvReader
from expert.io.formats.number_formats import FormattedNumber
from expert.io.formats.opening import open_reader
from expert.io.formats.reader import data_rows, error_at_line
from expert.io.formats.suffixes import input_format
from expert.util.caching import cached_property
from expert.util.text import as_name, fold
from expert.values import NUMBER, TEXT
from expert.values.base import Domain

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CLOSING_ROWS = MOST_NOTES_BELOW_TOTALS + 1
_ROWS_AT_ONCE = 1 << 16


class SheetFile(NamedTuple):
    """The content of a file of rows, and how to read it."""

    name: str
    content: bytes
    notation: Notation = Notation(option_syntax=CLAUSE)
    """The encoding, date order and decimal mark that the user has given for the file."""
    sheet: str | None = None
    in_percent: frozenset[str] = frozenset()
    """The folded names of the columns in which a workbook's 25% is 25."""


def has_typed_cells(name: str) -> bool:
    """Returns whether the file is a workbook or the like, whose cells have types, rather than CSV."""
    return input_format(Path(name)) != "csv"


class OpenSheet:
    """An open `SheetFile`. Find its `headings`, and then take its `body`, `records` or `arrow_records`."""

    def __init__(self, file: SheetFile) -> None:
        self.file = file
        self.repeated = RepeatedHeadings()
        self._is_workbook = input_format(Path(file.name)) == "excel"
        with self._as_load_errors():
            self._reader = open_reader(Path(file.name), file.sheet, file.content, notation=file.notation)
        self.csv = self._reader if isinstance(self._reader, CsvReader) else None

    def headings(self, named: Callable[[list[str]], int]) -> SheetRow:
        """Returns the row of headings. `named` counts the cells of a row that name a wanted column."""
        return find_headings(self._reader.top, named)

    def _rows(self) -> Iterator[SheetRow]:
        return self.csv.rows() if self.csv else iter(self._typed_rows)

    def body(
        self, headings: SheetRow, may_be_short: bool = True
    ) -> Iterator[tuple[int, list[str], str | None]]:
        """Yields each row below the headings, with its line, a cell for each heading, and any problem."""
        layout = SheetLayout(headings[1], may_be_short)
        if self._reader.has_fixed_headings:  # Here a row that looks like the headings is data.
            yield from ((line, *layout.fitted(cells)) for line, cells in islice(self._rows(), 1, None))
            return
        yield from data_rows(
            self._reader.path, layout, dropwhile(lambda row: row[0] <= headings[0], self._rows())
        )
        self._note_repeats(layout, layout.repeated_lines)

    def records(
        self, headings: SheetRow, hint: str, may_be_short: bool = True, declared: Container[str] = ()
    ) -> Iterator[SheetRow]:
        """Yields the `body` of a sheet of data. Raises for totals, or for a bad row with `hint` as remedy.

        `declared` are the folded values that are data even if they look like the label of a total.
        """
        last, first_error = deque[SheetRow](maxlen=_CLOSING_ROWS), None
        for line, cells, problem in self.body(headings, may_be_short):
            last.append(row := (line, cells))
            # A bad row may be a footnote to totals, which are then the error to report.
            if not (first_error := first_error or (problem and self.error_at(line, problem, hint))):
                yield row
        self._refuse_totals(last, declared)
        if first_error:
            raise first_error

    def column_for(
        self, domain: Domain, is_in_percent: bool, lines: list[int], cells: list[str]
    ) -> list[str]:
        """Returns a column of `records` as plain texts for this domain. Raises for a formula's error."""
        texts = list(map(str.strip, cells))
        for row, cell in enumerate(() if self.csv else cells):
            if domain.type is TEXT and type(getattr(cell, "stored", cell)) is InexactFloat:
                problem = (
                    f"{domain.name}: {cell} is a floating-point number, which may have lost its last digits"
                )
                raise self.error_at(lines[row], problem, "Store it as a text or as an integer.", cell)
            if isinstance(cell, FormattedNumber):
                try:
                    texts[row] = cell.meant_for(domain.type, domain.values, is_in_percent)
                except AmbiguousCell as error:
                    raise self.error_at(lines[row], error.problem, error.remedy, cell) from None
        errors = [each for each in FORMULA_ERRORS.intersection(texts) if fold(each) not in domain.values]
        if errors and not self._reader.has_fixed_headings:
            text = texts[row := min(map(texts.index, errors))]
            raise self.error_at(lines[row], word_formula_error(text), "Mend the formula.", text)
        return texts

    def arrow_records(self, headings: SheetRow, hint: str) -> tuple[NDArray[Any], Any]:
        """Returns the lines and an Arrow table of a CSV file's `records`, in which no row may be short."""
        from concurrent.futures import ThreadPoolExecutor

        import numpy as np
        import pyarrow as pa

        assert self.csv
        pending = self.csv.pending_blocks(headings, _ROWS_AT_ONCE, may_be_short=False)
        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            blocks = list(threads.map(lambda each: each.read(), pending))
        lines = np.concatenate([block.lines for block in blocks])
        table = pa.Table.from_batches([block.cells for block in blocks])
        self._note_repeats(
            SheetLayout(headings[1]), [line for block in blocks for line in block.repeated_lines]
        )
        last = (list(row.values()) for row in table.slice(max(len(table) - _CLOSING_ROWS, 0)).to_pylist())
        self._refuse_totals(list(zip(lines[-_CLOSING_ROWS:].tolist(), last, strict=True)), ())
        for block in blocks:
            if block.errors:
                raise self.error_at(
                    int(block.lines[min(block.errors)]), block.errors[min(block.errors)], hint
                )
        return lines, table

    def _note_repeats(self, layout: SheetLayout, lines: list[int]) -> None:
        """Counts the rows that repeat the headings.

        In a file of one column such a row may be data, so loading a knowledge base warns of it.
        """
        self.repeated.add(lines)
        if lines and layout.is_one_column and self.file.notation.option_syntax == CLAUSE:
            hint = "To keep such a row, write the heading in another letter case. Otherwise, remove the row."
            found = Diagnostic(self.file.name, lines[0], 1, self.repeated.note, "", hint, "warning")
            warnings.warn_explicit(LoadWarning("skipped-row", found), LoadWarning, found.file, found.line)

    def _refuse_totals(self, last: Sequence[SheetRow], declared: Container[str]) -> None:
        """Raises if the last rows have totals. A sheet that has subtotals ends with a total too."""
        notes, cells, place = find_totals(cells for _, cells in reversed(last))
        if place is None or self._reader.has_fixed_headings:
            return
        if fold(label := cells[place].strip()) not in declared:
            hint = "Remove it and any subtotals, or if it is data, move it up."
            raise self.error_at(last[-1 - notes][0], "this looks like a row of totals", hint, label)

    def lines(self) -> Iterator[str]:
        """Yields the lines of a CSV file, or for another format, each row's cells joined by bars."""
        if self.csv:
            return self.csv.lines()
        texts = {line: " | ".join(cells).replace("\n", " ") for line, cells in self._typed_rows}
        return (texts.get(line, "") + "\n" for line in range(1, max(texts, default=0) + 1))

    @cached_property
    def _typed_rows(self) -> list[SheetRow]:
        with self._as_load_errors():
            rows = list(self._reader.rows(DECIMAL_MARKS[self.file.notation.decimal or "point"]))
        top = (each for _, cells in self._reader.top for each in enumerate(cells))
        for place in {place for place, cell in top if fold(as_name(cell)) in self.file.in_percent}:
            for line, cells in rows:
                if isinstance(cell := cells[place], FormattedNumber):
                    try:
                        cells[place] = cell.meant_for(NUMBER, (), True)
                    except AmbiguousCell as error:
                        raise error_at_line(self._reader.path, line, error.problem, error.remedy) from None
        return rows

    @contextmanager
    def _as_load_errors(self) -> Iterator[None]:
        try:
            yield
        except LoadError:
            raise
        except ExpertError as error:
            name = self.file.name
            raise LoadError([Diagnostic(name, 1, 1, str(error).replace(name, "this file", 1))]) from None

    def notation(self, numbers: Iterable[str]) -> Notation:
        """Returns the file's notation, given some cells of each column of numbers."""
        return self.file.notation.in_file(self.csv.separator, numbers) if self.csv else self.file.notation

    @property
    def other_sheets(self) -> str:
        """A hint for headings that are not found."""
        if self._is_workbook and self.file.sheet is None:
            return f" For a sheet after the first, use {self.file.notation.option('sheet', 'NAME')}."
        return ""

    def error_at(self, line: int, message: str, suggestion: str = "", cell: str = "") -> LoadError:
        """Returns an error that points at the line, and at the cell if one is given."""
        excerpt = next(islice(self.lines(), line - 1, None), "").rstrip("\n")
        column = max(excerpt.find(cell), 0) + 1
        return LoadError([Diagnostic(self.file.name, line, column, message, excerpt, suggestion)])
