"""Finds a sheet's headings under any title and its totals above any notes, and fits rows to the headings."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from expert.util.text import fold, listing

SheetRow = tuple[int, list[str]]
"""A row: the number of its first line, and its cells."""

MOST_ROWS_ABOVE_HEADINGS = 10
MOST_NOTES_BELOW_TOTALS = 10
REARRANGED = "this row has the headings again, in another order"
_MOST_LINES_SHOWN = 5

_IS_TOTAL = re.compile(
    r"((.+ )?(sub-?)?totals?( for .+)?|sum|(zwischen)?summe|gesamt(summe|ergebnis)?|totale|totaal"
    r"|total (général|general|geral)) ?:?",
    re.IGNORECASE,
).fullmatch
_IS_AMOUNT = re.compile(r"\W*[0-9][0-9\W]*").fullmatch
_IS_MARKED_AS_NOTE = re.compile(
    r"[*†‡]|(sources?|notes?|quelle)\s*:|(generated|printed|exported|updated)\b", re.IGNORECASE
).match


def _is_note(cells: Sequence[str]) -> bool:
    """Returns whether a row may be a footnote to totals. Commas may have cut it into several cells."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return not any(map(_IS_AMOUNT, filled)) or bool(_IS_MARKED_AS_NOTE(filled[0]))


def find_totals(last_first: Iterable[Sequence[str]]) -> tuple[int, Sequence[str], int | None]:
    """Returns the number of footnote rows, the row above them, and the index of any Total label in it."""
    notes = 0
    for cells in islice(last_first, MOST_NOTES_BELOW_TOTALS + 1):
        if not _is_note(cells):
            return notes, cells, _totals_label(cells)
        notes += 1
    return notes, (), None


def _totals_label(cells: Sequence[str]) -> int | None:
    """Returns the index of a word such as Total, if the row has only numbers after it."""
    filled = [(place, cell.strip()) for place, cell in enumerate(cells) if cell.strip()]
    if not filled or not (_IS_TOTAL(label := filled[0][1]) and label[0].isupper()):
        return None
    amounts = [cell for _, cell in filled if cell != label]  # Merged cells repeat it.
    return filled[0][0] if amounts and all(map(_IS_AMOUNT, amounts)) else None


def find_headings(rows: Sequence[SheetRow], named: Callable[[list[str]], int]) -> SheetRow:
    """Returns the row of headings among a table's first rows.

    `named` counts the cells of a row that name a wanted column, and the row with the most wins. In a tie, a
    row with several filled cells beats a lone cell, which may be a title, and then the first row wins. If no
    row names a column, the first with the most filled cells wins. A table with no rows gives `(1, [])`.
    """

    def merit(row: SheetRow) -> tuple[int, int]:
        count, filled = named(row[1]), sum(map(bool, map(str.strip, row[1])))
        return count, min(filled, 2) if count else filled

    return max(rows[: MOST_ROWS_ABOVE_HEADINGS + 1] or [(1, [])], key=merit)


@dataclass
class RepeatedHeadings:
    """Counts the rows that are skipped because they repeat the headings, in order to tell the user."""

    count: int = 0
    first_lines: list[int] = field(default_factory=list)

    def add(self, lines: Sequence[int]) -> None:
        self.count += len(lines)
        self.first_lines += lines[: _MOST_LINES_SHOWN - len(self.first_lines)]

    @property
    def note(self) -> str:
        """A sentence that says how many rows were skipped, and where. It is empty if none were."""
        if not self.count:
            return ""
        if self.count == 1:
            return f"Skipped 1 row that repeats the headings, on line {self.first_lines[0]}."
        rest = self.count - len(self.first_lines)
        lines = listing([*map(str, self.first_lines), *([f"{rest:,} more"] if rest else [])], "and")
        return f"Skipped {self.count:,} rows that repeat the headings, on lines {lines}."


class SheetLayout:
    """Decides what each row below the headings is: data, the headings again, or an error."""

    def __init__(self, headings: Sequence[str], may_be_short: bool = True) -> None:
        self.width = len(headings)
        self.is_one_column = sum(map(bool, map(str.strip, headings))) < 2
        self.repeated_lines: list[int] = []
        """The lines of the repeated headings that `body` has skipped."""
        # Under one heading, or under single letters, a cell in another case may well be a value.
        self._ignores_case = not self.is_one_column and max(map(len, headings)) > 1
        self._forms = list(map(self._form, headings))
        self._starts = set(self._forms)
        named = max((number for number, form in enumerate(self._forms, 1) if form), default=0)
        self._fewest = named if not may_be_short else 2 if named > 2 else 0

    def _form(self, cell: str) -> str:
        cell = cell.lstrip("\ufeff").strip()
        return fold(cell) if self._ignores_case else cell

    def _repeats(self, cells: Sequence[str]) -> bool:
        """Returns whether the row is the headings again, as in files that were joined."""
        return self._form(cells[0]) == self._forms[0] and list(map(self._form, cells)) == self._forms

    def _rearranges(self, cells: Sequence[str]) -> bool:
        """Returns whether the row is the headings in another order, so that later rows would be misread."""
        if not self._ignores_case:
            return False
        forms = list(map(self._form, cells))
        return forms != self._forms and sorted(forms) == sorted(self._forms)

    def fitted(self, cells: list[str]) -> tuple[list[str], str | None]:
        """Returns a cell for each heading, and what is wrong with the row, if anything is."""
        if len(cells) == self.width:
            return cells, None
        problem = (
            f"this row has {len(cells)} {'cells' if len(cells) > 1 else 'cell'} for {self.width} headings"
        )
        if any(map(str.strip, cells[self.width :])):
            return cells[: self.width], f"{problem}. Left over: {','.join(cells[self.width :])[:200]}"
        if len(cells) == 1:
            problem += ". Is it a note?"
        return [*cells, *[""] * self.width][: self.width], problem if len(cells) < self._fewest else None

    def body(self, rows: Iterable[SheetRow]) -> Iterator[tuple[int, list[str], str | None]]:
        """Yields each row's line, a cell for each heading, and any problem. Repeated headings are skipped."""
        for line, cells in rows:
            problem = None
            if len(cells) != self.width:
                cells, problem = self.fitted(cells)
            if problem or self._form(cells[0]) not in self._starts:
                yield line, cells, problem
            elif self._repeats(cells):
                self.repeated_lines.append(line)
            else:
                yield line, cells, REARRANGED if self._rearranges(cells) else None
