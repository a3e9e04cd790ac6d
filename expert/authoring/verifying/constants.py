"""The numbers that an enumerated node can take, with all the digits that the engine keeps."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from expert.compiler.lowering.graph import is_plain
from expert.operators.double_double import DoubleDouble, parts_of


class WithTail(float):
    """A constant with more digits than a float holds.

    Arithmetic sees its nearest float, while `==` and `hash` compare its head, tail and error.
    """

    parts: tuple[float, float, float]

    def __new__(cls, head: float, tail: float, error: float) -> "WithTail":
        number = super().__new__(cls, head)
        number.parts = head, tail + 0.0, error + 0.0
        return number

    def __repr__(self) -> str:
        return repr(self.parts)

    def __eq__(self, other: object) -> bool:
        return type(other) is WithTail and repr(self) == repr(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(repr(self))

    def __neg__(self) -> "WithTail":
        return WithTail(-self.parts[0], -self.parts[1], self.parts[2])


def error_in(number: float) -> float:
    """Returns the engine's error: negative if the number is approximate, and infinite if it is unsettled."""
    return number.parts[2] if isinstance(number, WithTail) else 0.0


def to_column(numbers: Sequence[float]) -> Any:
    """Returns the numbers as an array: of floats, or a `DoubleDouble` if any has a tail."""
    floats = np.array(numbers, float)
    if WithTail not in map(type, numbers):
        return floats
    parts = np.array(parts_of(DoubleDouble.from_decimals(floats)))
    for place, each in enumerate(numbers):
        if isinstance(each, WithTail):
            parts[:, place] = each.parts
    return DoubleDouble(*parts)


def from_column(column: Any) -> list[float]:
    """Returns the numbers in an operator's result."""
    if not isinstance(column, DoubleDouble):
        return list(column.tolist())
    found = []
    for head, tail, error in np.array(np.broadcast_arrays(*parts_of(column))).T.tolist():
        is_float = not (tail or error) and is_plain(head) if math.isfinite(head) else error != math.inf
        found.append(head if is_float else WithTail(head, tail, error))
    return found


@lru_cache(4096)
def as_fraction(number: float) -> Fraction:
    """Returns a plain number's decimal, or a simple fraction within an exact number's error."""
    if not isinstance(number, WithTail):
        return Fraction(str(number))
    head, tail, error = map(Fraction, number.parts)
    simple = ((head + tail).limit_denominator(10**digits) for digits in range(30))
    return next((each for each in simple if abs(each - head - tail) <= error), head + tail)
