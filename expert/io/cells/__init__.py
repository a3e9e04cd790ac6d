"""Sheets as spreadsheet programs save them.

`csv_rows` splits text into cells, `layout` finds the headings and the data, and `notation` reads numbers and
dates, with `spellings`, `dates` and `number_columns`.
"""

from expert.io.cells.csv_rows import CsvError, CsvRows
from expert.io.cells.layout import RepeatedHeadings, SheetLayout, SheetRow, find_headings
from expert.io.cells.notation import AmbiguousCell, Notation
from expert.io.cells.spellings import as_label, one_line

__all__ = [
    "AmbiguousCell",
    "CsvError",
    "CsvRows",
    "Notation",
    "RepeatedHeadings",
    "SheetLayout",
    "SheetRow",
    "as_label",
    "find_headings",
    "one_line",
]
