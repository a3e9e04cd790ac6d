"""What a workbook's number format, such as `0%` or `00000-0000`, says of the number in its cell."""

import re
from collections.abc import Container
from functools import lru_cache

from expert.io.cells import AmbiguousCell
from expert.util.text import fold
from expert.values import TEXT, ValueType

SAVE_AS_XLSX = "Save the workbook as .xlsx, which tells how each number is shown."

_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_TOKEN = re.compile(r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|[_*].|\[[^\]]*\]|(?P<plain>.)', re.DOTALL)
_DECIMALS = re.compile(r"0\.(0+)").fullmatch
_THRESHOLD = re.compile(r"\[<=([0-9]{1,15})\]([^;]*);(.*)").fullmatch
_PLACEHOLDERS = ("0", "#")


class FormattedNumber(str):
    """The text of a workbook's number whose meaning depends on its column, which is not yet known.

    It is `123-45` for 12345 in the format `000-00`, and `0.25` for what is shown as 25%.
    """

    stored: str
    in_percent: str | None = None
    """The text of the number times 100, if the cell is shown as a percentage."""
    has_known_format = True

    def meant_for(self, value_type: ValueType, values: Container[str], is_in_percent: bool) -> str:
        """Returns the text to parse, now that the cell's column is known.

        That is the text as shown if the column holds text, or lists it among its case-folded `values`.
        Otherwise it is the number, in per cent if the cell and the column both are. Raises `AmbiguousCell` if
        the choice needs the cell's format and that is unknown.
        """
        if not self.has_known_format and (value_type is TEXT or is_in_percent):
            raise AmbiguousCell(word_unknown_format(self.stored, is_in_percent), SAVE_AS_XLSX)
        if value_type is TEXT or fold(self) in values:
            return str(self)
        return self.in_percent if is_in_percent and self.in_percent else self.stored


def word_unknown_format(number: str, is_in_percent: bool) -> str:
    """Returns the error's text for a number whose format the file does not record."""
    if is_in_percent:
        return f"{number} could be {number}% or {float(number.replace(',', '.')) * 100:g}%"
    return f"{number} is stored as a number, so as a text it may have lost zeros"


def as_shown(number: float, code: str, mark: str = ".") -> float | str:
    """Returns what the format `code` shows: 25 for 25%, a text such as 02134, or else the number itself."""
    if is_percentage(code):
        return float(f"{number * 100:.15g}")
    if pads_decimals(code):
        return (_with_decimals(number, code) or "").replace(".", mark) or number
    return _as_identifier(number, code) or number


def is_percentage(code: str) -> bool:
    return "%" in _LITERAL.sub("", code)


def pads_decimals(code: str) -> bool:
    return bool(_DECIMALS(code))


def _with_decimals(number: float, code: str) -> str | None:
    """Returns a number with the zeros that `0.00` adds, as in 1.10, or None if that would round it."""
    text = f"{number:.{len(code) - 2}f}"
    return text if float(text) == number else None


def spells_identifier(code: str) -> bool:
    """Returns whether the format adds leading zeros, or punctuation between digits, as for a postcode."""
    return bool(_pattern(sections[3] if (sections := _THRESHOLD(code)) else code))


def _as_identifier(number: float, code: str) -> str | None:
    """Returns the text that an identifier's format shows, or None if it does not apply to the number."""
    if sections := _THRESHOLD(code):  # Excel's format for telephone numbers.
        code = sections[2] if number <= int(sections[1]) else sections[3]
    if number < 0 or number % 1 or not (pattern := _pattern(code)):
        return None
    digits, slots = f"{number:.0f}", [place for place, (_, is_slot) in enumerate(pattern) if is_slot]
    shown = [text.replace("#", "") if is_slot else text for text, is_slot in pattern]
    for place, end in zip(reversed(slots), range(len(digits), 0, -1), strict=False):
        shown[place] = digits[:end] if place == slots[0] else digits[end - 1]  # The first takes all the rest.
    return "".join(shown).strip()


@lru_cache(maxsize=256)
def _pattern(code: str) -> tuple[tuple[str, bool], ...]:
    """Returns each part of an identifier's format, and whether it is a digit. Other formats have no parts."""
    parts = []
    for token in _TOKEN.finditer(code):
        if (plain := token["plain"]) == ";":
            break
        if plain and plain not in "0#-() /+":
            return ()
        parts.append((plain or token["quoted"] or token["escaped"] or "", plain in _PLACEHOLDERS))
    if any(text in (".", ",") for text, _ in parts):  # Marks of thousands that are written out.
        return ()
    shape = "".join(text if is_slot else "-" * bool(text.strip()) for text, is_slot in parts)
    return tuple(parts) if shape.count("0") > 1 or "-" in shape.strip("-") else ()
