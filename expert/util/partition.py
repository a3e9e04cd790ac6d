"""Cuts an ordered domain at some constants, into intervals within which no comparison with them changes.

The intervals are numbered upwards: 0 is what is below the first cut, 1 is that cut itself, 2 is what lies
between it and the next, and so on. A set of intervals is a mask with a bit for each.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any


def first_interval_above(operator: str, cuts_below: Any) -> Any:
    """Returns the interval where `x operator cut` flips as x rises. `cuts_below` counts the smaller cuts."""
    return 2 * cuts_below + 1 + (operator in ("<=", ">"))


class Partition:
    """The intervals of numbers, dates or texts that some constants make.

    >>> ages = Partition([65, 18])
    >>> ages.interval_of(18), ages.interval_of(30), bin(ages.mask(">=", [18]))
    (1, 2, '0b11110')
    """

    def __init__(self, constants: Iterable[Any]) -> None:
        self.cuts = sorted(set(constants))
        self.everything = (2 << 2 * len(self.cuts)) - 1

    def interval_of(self, value: Any) -> int:
        return bisect_left(self.cuts, value) + bisect_right(self.cuts, value)

    def mask(self, operator: str, limits: Sequence[Any]) -> int:
        """Returns the intervals in which a comparison with a cut is true. `in` takes a range's two ends."""
        if operator == "in":
            return (2 << self.interval_of(limits[1])) - (1 << self.interval_of(limits[0]))
        if operator in ("=", "!="):
            mask = 1 << self.interval_of(limits[0])
        else:
            mask = (1 << first_interval_above(operator, bisect_left(self.cuts, limits[0]))) - 1
        return self.everything ^ mask if operator in ("!=", ">=", ">") else mask

    def cuts_within(self, low: Any, high: Any) -> list[Any]:
        return self.cuts[bisect_left(self.cuts, low) : bisect_right(self.cuts, high)]
