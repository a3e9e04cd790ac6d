"""The rows that a model is trained on, from a file or from its `data` option, as columns of cells."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from typing import cast

import numpy as np

from expert.beliefs.options import repeated
from expert.beliefs.specification import Grid, ModelError, SheetFile
from expert.beliefs.training_data.columns import Cells, Raw
from expert.errors import ExpertError
from expert.io.cells import Notation, SheetLayout, SheetRow
from expert.io.cells.notation import CLAUSE, DECIMAL_MARKS, NUMERAL
from expert.io.formats.whole_sheet import OpenSheet
from expert.util import switches
from expert.util.text import as_name, fold, listing, meant, suggesting

_SAMPLE = 200
_OF_A_GRID = Notation(option_syntax=CLAUSE)


def key_of(heading: str) -> str:
    """Returns the form of a heading in which columns are matched."""
    return fold(as_name(heading) or heading.strip())


def _numerals_in(cells: Sequence[str]) -> int:
    return sum(bool(NUMERAL.fullmatch(cell.strip(" -−"))) for cell in cells)


class Dataset:
    """Training rows, whose columns can be read only once. A *place* is a file's line or a grid's row."""

    def __init__(self, source: SheetFile | Grid, target: str | None, headings: Sequence[str] | None) -> None:
        self.reading: OpenSheet | None = None
        self.places: Sequence[int] = ()
        self._top = 0  # The line of the headings, if the file has them.
        if isinstance(source, Grid):
            self.notation, self._grid_rows = _OF_A_GRID, source.rows
            self.headings = list(source.headings)
        else:
            self.reading, self.notation = OpenSheet(source), source.notation
            self.headings = list(headings or self._find_headings(target, self.reading))
        self.names = self._named(self.headings)
        if twice := repeated(self.names):
            raise self.error(None, f"two columns are called {twice}", "Rename one.")

    def _named(self, headings: list[str]) -> list[str]:
        return [as_name(each) or f"column_{number}" for number, each in enumerate(headings, 1)]

    def option(self, name: str, *items: str) -> str:
        """Returns an option that lists these items, as the user would write it."""
        return f"{name} = [{', '.join(items)}]"

    def error(self, place: int | None, message: str, suggestion: str) -> ExpertError:
        """Returns an error at a line or a row, or at the headings if `place` is None."""
        if not self.reading:
            return ModelError(message, suggestion, "data", place)
        return self.reading.error_at(int(place or self._top or 1), message, suggestion)

    def is_blank(self, column: int, raw: Raw) -> bool:
        """Whether a column has neither a heading nor a cell."""
        return isinstance(raw, Cells) and not "".join([self.headings[column], *raw.distinct]).strip()

    def columns(self, stated: Mapping[str, str]) -> Sequence[Raw | None]:
        """Reads the columns. `stated` maps a column's name to the option that lists it, such as `texts`."""
        options = [stated.get(name) for name in self.names]
        if (
            self.reading
            and self.reading.csv
            and len(self.reading.file.content) >= switches.BYTES_BEFORE_ARROW
        ):
            from expert.beliefs.training_data.arrow_columns import raw_columns

            lines, table = self.reading.arrow_records((self._top, self.headings), self._hint)
            self.places = cast(Sequence[int], lines)
            self._settle_notation([column.to_pylist() for column in table[:_SAMPLE].columns], options)
            return raw_columns(table, options, DECIMAL_MARKS.get(self.notation.mark or ""))
        columns = self._coded(self._rows())
        samples = [[each.distinct[code] for code in each.codes[:_SAMPLE].tolist()] for each in columns]
        self._settle_notation(samples, options)
        return columns

    def _coded(self, rows: Iterator[SheetRow]) -> list[Cells]:
        codebooks = [defaultdict[str, int](count().__next__) for _ in self.names]
        pieces, places = [np.empty((len(codebooks), 0), np.intp)], list[int]()
        while some := list(islice(rows, _SAMPLE)):
            places += [place for place, _ in some]
            columns = zip(codebooks, zip(*(cells for _, cells in some), strict=True), strict=True)
            pieces.append(
                np.array([list(map(table.__getitem__, cells)) for table, cells in columns], np.intp)
            )
        self.places = places
        return [Cells(list(table), codes) for table, codes in zip(codebooks, np.hstack(pieces), strict=True)]

    def _settle_notation(self, samples: list[list[str]], options: list[str | None]) -> None:
        """Infers the decimal mark from the numeric columns' first cells. Raises if there are no rows."""
        if not len(self.places):
            raise self.error(None, "there are no rows to learn from", "Add some below the headings.")
        if self.reading:
            numeric = (
                sample
                for sample, option in zip(samples, options, strict=True)
                if option in (None, "numbers") and 2 * _numerals_in(sample) > sum(map(bool, sample))
            )
            self.notation = self.reading.notation(cell for sample in numeric for cell in sample)

    def _find_headings(self, target: str | None, reading: OpenSheet) -> list[str]:
        def names_target(cells: list[str]) -> bool:
            return target is None or key_of(target) in map(key_of, cells)

        self._top, cells = reading.headings(names_target)
        if not cells:
            raise self.error(None, "there are no rows to learn from", "The file is empty.")
        if target is not None and not names_target(cells):
            names = [as_name(cell)[:40] for cell in cells]
            near, columns = meant(target, names), self.option("columns", target, "…")
            otherwise = f"Name one of {listing(names)}. With no headings, add: {columns}"
            hint = suggesting(near, otherwise)
            raise self.error(None, f"no column is headed {target}", hint + reading.other_sheets)
        return cells

    @property
    def _hint(self) -> str:
        """The hint for a row with too many cells or too few."""
        if len(self.headings) == 1 and not self.notation.decimal:
            return f"Quote a cell that has a comma, or use {self.notation.option('decimal', 'comma')}."
        return "Give it one for each, with ? for a missing value."

    def _rows(self) -> Iterator[SheetRow]:
        if self.reading:
            yield from self.reading.records((self._top, self.headings), self._hint, may_be_short=False)
            return
        layout = SheetLayout(self.headings, may_be_short=False)
        for place, (cells, problem) in enumerate(map(layout.fitted, self._grid_rows)):
            if problem:
                raise self.error(place, problem, self._hint)
            yield place, cells
