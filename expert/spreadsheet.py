"""CSV as spreadsheets write it and as they should read it."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from expert.errors import ExpertError

_LOOKS_LIKE_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"\s*[+-][\d.,]+([eE][+-]?\d+)?\s*")


class CsvError(ExpertError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"this row is not valid CSV: {problem}")
        self.line = line


def read_rows(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its first line."""
    lines = iter(lines)
    head = list(islice(lines, 20))
    # Headings are names, so whichever separator the first line with any has most of is the one in use.
    heading = next((line for line in head if re.search("[,;\t]", line)), "")
    reader = csv.reader(chain(head, lines), delimiter=max(",;\t", key=heading.count), strict=True)
    number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise CsvError(number, str(error)) from None


def inert(cell: str) -> str:
    """The cell in a form that a spreadsheet shows as text rather than runs as a formula."""
    return "'" + cell if _LOOKS_LIKE_FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
