"""Reads what calamine does not tell of an .xlsx file: formulas without values, and number formats."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from typing import BinaryIO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

_BYTES_AT_ONCE, _LONGEST_CELL = 1 << 20, 1 << 16
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?\s*"
    rb"(?:<(?:\w+:)?v\b[^<>]*>(?:(0?)</(?:\w+:)?v>)?()\s*)?</(?:\w+:)?c>"
)
"""A formula with no value, an empty one or 0. Its groups: the attributes, any 0, the end of any value."""
_ADDRESS = re.compile(rb' r="([A-Z]+[0-9]+)"').search
_STYLED = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,9})"[^<>]*? s="([0-9]+)"')
_BUILT_IN_FORMATS = {"2": "0.00", "9": "0%", "10": "0.00%"}
UNREADABLE = (BadZipFile, zlib.error, ElementTree.ParseError, EOFError, LookupError, RuntimeError, ValueError)
"""What Python's readers of zip files and XML raise for a damaged one."""


def formula_without_value(stream: BinaryIO, sheet: str) -> str | None:
    """Returns the address, like B2, of the first formula that was saved without being computed.

    Some libraries store no value. Others store 0, and mark the workbook to be recalculated when it is opened.
    """
    with suppress(*UNREADABLE), ZipFile(stream) as book:
        settings = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind("{*}calcPr")
        is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)
        for data in _overlapping_chunks(book, _part_of(book, sheet)):
            for found in _FORMULA.finditer(data) if b"<f" in data or b":f" in data else ():
                attributes, zero, value = found.groups()
                if zero:
                    is_missing = is_stale and not re.search(rb' t="(b|str)"', attributes)
                else:  # A formula may well give the empty text.
                    is_missing = is_stale or value is None or b' t="str"' not in attributes
                if is_missing:
                    return address[1].decode() if (address := _ADDRESS(attributes)) else "a cell"
    return None


def number_formats(
    stream: BinaryIO, sheet: str, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[int, int, str]] | None:
    """Yields the row (from 1), column (from 0) and format of each wanted cell. Returns None unless .xlsx."""
    try:
        book = ZipFile(stream)
        part = _part_of(book, sheet)
        has_styles = "xl/styles.xml" in book.namelist()
        styles = ElementTree.fromstring(book.read("xl/styles.xml") if has_styles else "<none/>")
        codes = _BUILT_IN_FORMATS | {
            each.attrib["numFmtId"]: each.attrib["formatCode"] for each in styles.iterfind("{*}numFmts/*")
        }
    except UNREADABLE:
        return None
    shown = (codes.get(each.get("numFmtId", ""), "") for each in styles.iterfind("{*}cellXfs/*"))
    wanted = {b"%d" % number: code for number, code in enumerate(shown) if is_wanted(code)}
    return (
        (int(row), reduce(lambda before, letter: before * 26 + letter - 64, letters, 0) - 1, wanted[style])
        for data in (_overlapping_chunks(book, part) if wanted else ())
        for letters, row, style in _STYLED.findall(data)
        if style in wanted
    )


def _overlapping_chunks(book: ZipFile, part: str) -> Iterator[bytes]:
    """Yields a sheet's XML in chunks that overlap, so that each cell is whole in one of them."""
    with book.open(part) as cells:
        data = b""
        while more := cells.read(_BYTES_AT_ONCE):
            yield (data := data[-_LONGEST_CELL:] + more)


def _part_of(book: ZipFile, sheet: str) -> str:
    """Returns the name of a sheet's XML file within the workbook."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    links = {each.get("name"): link for each in sheets for key, link in each.items() if key.endswith("}id")}
    targets = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.attrib["Target"] for each in targets}[links[sheet]]
    return target[1:] if target.startswith("/") else f"xl/{target}"
