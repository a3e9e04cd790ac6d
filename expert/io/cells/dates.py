"""Parses dates in the ways that spreadsheets write them."""

import re
from datetime import date, timedelta
from typing import NamedTuple

_NAMES = "january february march april may june july august september october november december".split()
_MONTHS = {name[:size]: number for number, name in enumerate(_NAMES, 1) for size in (3, 9)} | {"sept": 9}
_PART = rf"([0-9]{{1,4}}|{'|'.join(_MONTHS)})(?:st|nd|rd|th)?"
_GAP = r"(\.?[-/] ?|[.,] ?|\., | (?:of )?|(?<=[0-9])(?=[a-z])|(?<=[a-z])(?=[0-9]))"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_TIME = r"(?:t|,? | at )([0-9]{1,2}:[0-9]{2}[0-9:.,]*(?: ?[ap]m)?) ?(?:z|utc|gmt)? ?(?:[-+][0-9:]{2,5})?"
_WRITTEN = re.compile(rf"{_WEEKDAY}{_PART}{_GAP}{_PART}{_GAP}{_PART}\.?(?:{_TIME})?").fullmatch
_PACKED = re.compile(r"((?:1[89]|2[01])[0-9]{2})()([01][0-9])()([0-3][0-9])()(?:\.0)?").fullmatch
_IS_MIDNIGHT = re.compile(r"0?0:[0:.,]+(?: ?am)?|12:[0:.,]+ ?am").fullmatch
_SERIAL = re.compile(r"([0-9]{1,7})(?:[.,]0+)?").fullmatch
_ARE_NUMERIC_GAPS = re.compile(r"([-/.] ?|)\1").fullmatch
_LONGEST = 80


class WrittenDate(NamedTuple):
    """A date's three parts as they stand, and the orders that its shape allows."""

    parts: tuple[str, ...]
    orders: tuple[str, ...]
    gap: str
    has_time: bool
    """Whether the cell has a time of day other than midnight."""

    @property
    def has_short_year(self) -> bool:
        return not any(len(part) == 4 and part.isdigit() for part in self.parts)

    def is_clear(self, may_be_short: bool) -> bool:
        """Returns whether the cell is surely a date, and not a timestamp or a code such as 1.2.10."""
        return not self.has_time and bool(self.gap) and (may_be_short or not self.has_short_year)

    def read(self, order: str, first_year: int) -> date | None:
        """Returns the date in this order, if it exists.

        A two-digit year falls in the hundred years that start at `first_year`.
        """
        parts = dict(zip(order, self.parts, strict=True))
        year = first_year + (int(parts["y"]) - first_year) % 100 if self.has_short_year else int(parts["y"])
        try:
            return date(year, _MONTHS.get(parts["m"]) or int(parts["m"]), int(parts["d"]))
        except ValueError:
            return None


def written_date(cell: str) -> WrittenDate | None:
    """Splits a cell into the parts of a date, or returns None if it is nothing like one."""
    text = " ".join(cell.lower().split())
    if len(text) > _LONGEST or not (match := _WRITTEN(text) or _PACKED(text)):
        return None
    parts = match[1], match[3], match[5]
    orders = tuple(order for order in ("dmy", "mdy", "ymd") if all(map(_can_be, order, parts)))
    if not orders or (all(map(str.isdigit, parts)) and not _ARE_NUMERIC_GAPS(match[2] + match[4])):
        return None
    return WrittenDate(
        parts, orders, match[2].strip() or match[2], bool(match[6]) and not _IS_MIDNIGHT(match[6])
    )


def _can_be(role: str, part: str) -> bool:
    if not part.isdigit():
        return role == "m"
    return len(part) in (2, 4) if role == "y" else len(part) <= 2


def serial_date(cell: str) -> date | None:
    """Returns the date for a spreadsheet's day number. Before March 1900 programs differ, so it is None."""
    days = int(match[1]) if (match := _SERIAL(cell.strip())) else 0
    return date(1899, 12, 30) + timedelta(days) if 60 < days <= 2_958_465 else None
