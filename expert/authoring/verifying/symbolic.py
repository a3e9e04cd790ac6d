"""A symbolic number: a rational term, and what the engine's arithmetic knows of its digits.

The engine holds a number as an interval of about 30 digits that contains the term. Its results are those of
fractions, unless the interval is wide enough to hold two values that the term can take.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from expert.authoring.verifying.smtlib import EXACT, FALSE, TRUE, ZERO, Script, absolute, negated, real

ROUNDING = 2.0**-101
"""A bound on the relative error that one operation, or reading a decimal, adds."""
LEAST_GAP = 1e-15
"""Relative to an answer, the unit of its last digit is at least this."""
_LARGEST_DENOMINATOR = 10**30


class Precision(NamedTuple):
    """Which values a number can take, and how wide the engine's interval round it can be."""

    denominator: int = 1
    answers: tuple[str, ...] = ()
    """Times its denominator, the number is a multiple of 1 or of the last digit of one of these answers."""
    off_grid: str = TRUE
    """A formula for that not being known."""
    relative: float = 0.0
    extra: str = ZERO
    """The error is at most `relative` times the number's size, plus `extra`. A plain number has neither."""
    may_be_approximate: bool = False
    may_be_exact: str = TRUE
    margins: tuple[str, str] | None = None
    """How far the interval reaches below and above the term, if that is settled by another number's."""
    most_extra: float = math.inf
    """A bound on `extra` in every case."""

    @property
    def extra_bound(self) -> float:
        return 0.0 if self.extra == ZERO else self.most_extra

    @property
    def is_plain(self) -> bool:
        """Whether the number is an answer, a short constant or a whole number, which compare as they are."""
        return not self.relative and self.extra == ZERO and not self.may_be_approximate


WHOLE = Precision(off_grid=FALSE)
APPROXIMATE = Precision(relative=1.1e-15, may_be_approximate=True, may_be_exact=FALSE)


class Symbolic(NamedTuple):
    """A value with too many possibilities to enumerate: a formula for being defined, and a real term."""

    defined: str
    term: str
    precision: Precision = Precision()
    unsettled: str = FALSE
    """For the result of a rounding, a formula for its operand having too few digits to settle it."""
    largest: float = math.inf
    """A bound on its size, which mostly spares the solver from ruling out an overflow."""


def common_grid(script: Script, precisions: Sequence[Precision], denominator: int = 0) -> Precision:
    """Returns the precision of an exact sum of the numbers, from their common denominator."""
    denominator = denominator or math.lcm(*(each.denominator for each in precisions))
    is_approximate = any(each.may_be_approximate for each in precisions)
    if denominator > _LARGEST_DENOMINATOR:
        return Precision(may_be_approximate=is_approximate)
    answers = tuple(sorted({name for each in precisions for name in each.answers}))
    off_grid = script.any(each.off_grid for each in precisions)
    return Precision(denominator, answers, off_grid, may_be_approximate=is_approximate)


def size_of(script: Script, term: str) -> str:
    return script.named("Real", absolute(term))


def error_of(script: Script, number: Symbolic) -> str:
    """Returns a term that bounds the number's error. The interval reaches at most twice as far."""
    relative = real(max(number.precision.relative, ROUNDING))
    return script.named("Real", f"(+ (* {relative} {size_of(script, number.term)}) {number.precision.extra})")


def most_error(*numbers: Symbolic) -> float:
    """Returns a bound, for every case, on the error of the numbers' sum."""
    return sum(
        each.largest * (each.precision.relative + (len(numbers) + 1) * ROUNDING) + each.precision.extra_bound
        for each in numbers
    )


def is_coarse(grid: Precision, error: float) -> bool:
    """Whether numbers with this error are those of fractions in every case, as a score or a count is."""
    return grid.off_grid == FALSE and not grid.answers and error * grid.denominator**2 < 0.01


def margins_of(script: Script, number: Symbolic) -> tuple[str, str]:
    """Returns how far the interval reaches below and above the term. Every reader sees the same interval."""
    if number.precision.margins:
        return number.precision.margins
    error = error_of(script, number)
    below, above = (
        script.free("Real", (side, number.term, error), lambda name: f"(<= 0.0 {name} (* 2.0 {error}))")
        for side in ("below", "above")
    )
    return below, above


def is_blurred(script: Script, grid: Precision, error: str, factor: float = 8) -> str:
    """Returns a formula for two points of the grid perhaps being within `factor` times the error."""
    if grid.off_grid == TRUE:
        return negated(EXACT)
    width = f"(* {real(factor * grid.denominator)} {error})"
    fine = (
        f"(and (distinct {name} 0.0) (>= {width} (* {real(LEAST_GAP)} {size_of(script, name)})))"
        for name in grid.answers
    )
    blurred = script.named("Bool", f"(or {grid.off_grid} (>= {width} 1.0) {' '.join(fine)})")
    return script.all([negated(EXACT), blurred])


def computed(script: Script, number: Symbolic) -> str:
    """Returns a term for the float that a caller is given, to within 1 part in 10^12."""
    if number.precision.extra == ZERO and number.precision.relative < 1e-13:
        return number.term
    error, (below, above) = error_of(script, number), margins_of(script, number)
    is_off = script.named("Bool", f"(< 0.0 {size_of(script, number.term)} (* {real(2e12)} {error}))")
    is_off = script.all([is_off, is_blurred(script, number.precision, error, 2e12)])
    return script.if_then_else("Real", is_off, f"(+ {number.term} (* 0.5 (- {above} {below})))", number.term)


def chosen(script: Script, condition: str, then: Symbolic, otherwise: Symbolic) -> Symbolic:
    """Returns the number that is `then` where the condition is true, and elsewhere `otherwise`."""

    def either(sort: str, first: str, second: str) -> str:
        return script.if_then_else(sort, condition, first, second)

    a, b = then.precision, otherwise.precision
    precision = common_grid(script, [a, b])
    if not (a.is_plain and b.is_plain):
        (a_below, a_above), (b_below, b_above) = margins_of(script, then), margins_of(script, otherwise)
        precision = precision._replace(
            relative=max(a.relative, b.relative),
            extra=either("Real", a.extra, b.extra),
            most_extra=max(a.extra_bound, b.extra_bound),
            may_be_exact=either("Bool", a.may_be_exact, b.may_be_exact),
            margins=(either("Real", a_below, b_below), either("Real", a_above, b_above)),
        )
    defined = either("Bool", then.defined, otherwise.defined)
    unsettled = either("Bool", then.unsettled, otherwise.unsettled)
    return Symbolic(
        defined,
        either("Real", then.term, otherwise.term),
        precision,
        unsettled,
        max(then.largest, otherwise.largest),
    )


def negative(script: Script, number: Symbolic) -> Symbolic:
    if not (precision := number.precision).is_plain:
        below, above = margins_of(script, number)
        precision = precision._replace(margins=(above, below))
    return Symbolic(number.defined, f"(- {number.term})", precision, number.unsettled, number.largest)
