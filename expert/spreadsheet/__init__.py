"""Tables as spreadsheets save them: their rows, their headings, and the spelling of their cells."""

from expert.spreadsheet.cells import as_label, one_line
from expert.spreadsheet.layout import RepeatedHeadings, SheetLayout, SheetRow, find_headings
from expert.spreadsheet.notation import AmbiguousCell, Notation
from expert.spreadsheet.sheet import CsvError, CsvRows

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
