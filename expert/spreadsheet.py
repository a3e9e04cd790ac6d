"""CSV as spreadsheets write it and as they should read it."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from expert.errors import ExpertError

_LOOKS_LIKE_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_QUOTED = re.compile(r'"[^"]*"')
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}(?!\d)")
_SIGNED_NUMBER = re.compile(r"\s*[+-][\d.,]+([eE][+-]?\d+)?\s*")


class CsvError(ExpertError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"this row is not valid CSV: {problem}")
        self.line = line


class Sheet:
    """The rows of a CSV text that are not blank, each with the number of its first line."""

    def __init__(self, lines: Iterable[str]) -> None:
        lines = iter(lines)
        head = list(islice(lines, 20))
        self.separator = max(",;\t", key=partial(_fit, head))
        self._reader = csv.reader(
            chain(head, lines), delimiter=self.separator, skipinitialspace=True, strict=True
        )

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        number = 1
        try:
            for cells in self._reader:
                if any(map(str.strip, cells)):
                    yield number, cells
                number = self._reader.line_num + 1
        except csv.Error as error:
            raise CsvError(number, str(error)) from None

    def ambiguity_in(self, cell: str) -> str | None:
        """Semicolons go with decimal commas, and there a point may well mark thousands."""
        if self.separator == ";" and (found := _THOUSANDS.search(cell)):
            number, whole = found[0], found[0].replace(".", "")
            return f"{number} could be {whole} in a file with semicolons. Write that, or {number}0"
        return None


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines the separator splits, and into how many cells. A title or a decimal comma splits few."""
    counts = [_QUOTED.sub("", line).count(separator) for line in lines]
    return sum(map(bool, counts)), sum(counts)


def inert(cell: str) -> str:
    """The cell in a form that a spreadsheet shows as text rather than runs as a formula."""
    return "'" + cell if _LOOKS_LIKE_FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
