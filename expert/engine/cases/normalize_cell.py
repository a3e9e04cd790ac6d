"""Turns a cell as a spreadsheet writes it into an answer as it is typed."""

import re
from contextlib import suppress
from typing import Any

from expert.compiler.program.declarations import Attribute
from expert.io.cells import AmbiguousCell, Notation, as_label
from expert.io.cells.dates import written_date
from expert.io.cells.spellings import LARGEST_EXACT
from expert.util.text import fold, show_value

_CERTAINTY_WITH_COMMA = re.compile(r"(?<=[^\s,]\s)(-?0),(?=[0-9])")


def digits_of(value: object) -> str:
    """The value as a text, with every digit of a float that is a whole number."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT
    return f"{value + 0.0:.0f}" if is_whole else show_value(value)  # type: ignore[operator]


def normalize_cell(attribute: Attribute, cell: Any, notation: Notation) -> Any:
    """A cell that is no number or date is left for its reader to refuse. Raises `Unclear`."""
    if attribute.type == "date" and (
        isinstance(cell, str) or (type(cell) in (int, float) and abs(cell) < 1e15)
    ):
        return notation.date(show_value(cell)) or cell
    if not isinstance(cell, str) or attribute.type == "text":
        return cell
    if attribute.type == "number":
        return notation.number(cell) or notation.numbers_within(_without_unit(cell, attribute.unit))
    if attribute.type == "series" and not attribute.values:
        return _series(cell, notation)
    return _values(attribute, cell, notation)


def _without_unit(cell: str, unit: str | None) -> str:
    """A currency may stand before its number."""
    return cell.strip().removeprefix(unit or "").lstrip() or cell


def _series(cell: str, notation: Notation) -> str:
    if notation.mark == "point":
        return cell
    if not notation.decimal and "," in cell and notation.number(cell):
        raise AmbiguousCell(
            f"{cell} could be one number or two",
            f"Put a space after a comma between numbers, or use {notation.option('decimal', 'comma')}.",
        )
    return notation.numbers_within(cell)


def _values(attribute: Attribute, cell: str, notation: Notation) -> str:
    if fold(cell.strip()) in attribute.values:
        return cell
    if fold(label := as_label(cell.strip())) in attribute.values:
        return label
    if attribute.type in ("one of", "yes/no"):
        with suppress(AmbiguousCell):
            if written_date(cell) and str(day := notation.date(cell)) in attribute.values:
                return str(day)
            if number := notation.number(cell):
                known = attribute.values or ("0", "1")
                return next((each for each in (number, digits_of(float(number))) if each in known), cell)
    return cell if notation.mark == "point" else _CERTAINTY_WITH_COMMA.sub(r"\1.", cell)
