"""Reads what calamine does not tell of an .ods file: merged cells, formulas and number formats."""

import re
from dataclasses import dataclass, field
from typing import BinaryIO
from xml.etree import ElementTree
from zipfile import ZipFile

from expert.io.formats.merged_cells import MergedRange

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_IS_IDENTIFIER = re.compile(r"0[0-9]+|[0-9]+(?:-[0-9]+)+").fullmatch
_IS_PADDED_FRACTION = re.compile(r"[0-9]+[.,][0-9]+0").fullmatch


@dataclass
class OdsDetails:
    """The merged cells, first unsaved formula and number formats of one sheet."""

    spans: list[MergedRange] = field(default_factory=list)
    formula_without_value: str | None = None
    formats: list[tuple[range, range, str]] = field(default_factory=list)
    """The rows (from 1), columns (from 0) and format, as Excel writes it, of cells like 02134 and 5%."""


def details_of(stream: BinaryIO, sheet: str) -> OdsDetails:
    details = OdsDetails()
    with ZipFile(stream) as book, book.open("content.xml") as content:
        is_wanted, row, rows, column = False, 0, 1, 0
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            tag = element.tag.removeprefix(_TABLE)
            if event == "start":
                if tag == "table":
                    is_wanted, row = element.get(f"{_TABLE}name") == sheet, 0
                elif tag == "table-row":
                    rows = _count(element, "rows-repeated")
            elif tag == "table-row":
                row, column = row + rows, 0
                element.clear()
            elif is_wanted and tag in ("table-cell", "covered-table-cell"):
                columns = range(column, column + _count(element, "columns-repeated"))
                _add_cell(details, element, range(row + 1, row + rows + 1), columns)
                column = columns.stop
    return details


def _add_cell(details: OdsDetails, cell: ElementTree.Element, rows: range, columns: range) -> None:
    top, left, value_type = rows.start - 1, columns.start, cell.get(f"{_OFFICE}value-type")
    height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
    if height * width > 1:
        details.spans.append(((top, left), (top + height - 1, left + width - 1)))
    if cell.get(f"{_TABLE}formula") and not value_type and not len(cell):
        details.formula_without_value = details.formula_without_value or f"row {top + 1}, column {left + 1},"
    if value_type == "percentage":
        details.formats.append((rows, columns, "0%"))
    elif value_type == "float":
        shown = "".join(cell.itertext()).strip()
        if _IS_IDENTIFIER(shown):
            details.formats.append((rows, columns, re.sub("[0-9]", "0", shown)))
        elif _IS_PADDED_FRACTION(shown):
            details.formats.append((rows, columns, "0." + "0" * len(re.split("[.,]", shown)[1])))


def _count(element: ElementTree.Element, what: str) -> int:
    text = element.get(f"{_TABLE}number-{what}", "")
    return int(text) if text.isdecimal() else 1
