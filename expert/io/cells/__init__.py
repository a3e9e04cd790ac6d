"""Tables as spreadsheets save them: their rows, their headings, and the spelling of their cells."""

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
