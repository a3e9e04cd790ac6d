"""Tables as spreadsheets save them: their rows, their headings, and the spelling of their cells."""

from expert.spreadsheet.cells import as_label, one_line
from expert.spreadsheet.layout import Layout, RepeatedHeadings, Row, find_headings
from expert.spreadsheet.notation import Notation, Unclear
from expert.spreadsheet.sheet import CsvError, Sheet

__all__ = [
    "CsvError",
    "Layout",
    "Notation",
    "RepeatedHeadings",
    "Row",
    "Sheet",
    "Unclear",
    "as_label",
    "find_headings",
    "one_line",
]
