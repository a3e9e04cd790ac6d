"""Translates the comparisons of symbolic numbers, and the operators that choose by comparing."""

from collections.abc import Callable, Sequence

from expert.authoring.verifying.smtlib import negated, real
from expert.authoring.verifying.symbolic import (
    Symbolic,
    chosen,
    common_grid,
    error_of,
    is_blurred,
    is_coarse,
    margins_of,
    most_error,
    size_of,
)
from expert.authoring.verifying.values import Enumerated, NodeValue, ValueScript

_APPROXIMATE_SLACK = real(1.01e-14)


def order(script: ValueScript, a: Symbolic, b: Symbolic) -> tuple[str, str]:
    """Returns formulas for the engine finding `a` less than `b`, and greater.

    It finds two numbers equal if their intervals meet, or if one is approximate and they share 14 digits.
    """
    grid = common_grid(script, [a.precision, b.precision])
    if (a.precision.is_plain and b.precision.is_plain) or is_coarse(grid, most_error(a, b)):
        return script.named("Bool", f"(< {a.term} {b.term})"), script.named("Bool", f"(< {b.term} {a.term})")
    blurred = is_blurred(script, grid, f"(+ {error_of(script, a)} {error_of(script, b)})")
    slack = "0.0"
    if grid.may_be_approximate:
        most = f"(* {_APPROXIMATE_SLACK} (+ {size_of(script, b.term)} {error_of(script, b)}))"
        key = "slack", a[1:3], b[1:3]
        slack = script.free("Real", key, lambda name: f"(and (<= 0.0 {name} {most}) (<= {name} 0.25))")

    def is_less(low: Symbolic, high: Symbolic) -> str:
        reach = f"(+ {margins_of(script, low)[1]} {margins_of(script, high)[0]} {slack})"
        return script.named("Bool", f"(< (+ {low.term} (ite {blurred} {reach} 0.0)) {high.term})")

    return is_less(a, b), is_less(b, a)


def _truth(script: ValueScript, a: Symbolic, b: Symbolic, holds: str) -> Enumerated:
    defined = script.all([a.defined, b.defined])
    signs = [(1.0, script.all([defined, holds])), (-1.0, script.all([defined, negated(holds)]))]
    return script.merge_guards([*signs, (0.0, negated(defined))])


def less(script: ValueScript, first: NodeValue, second: NodeValue) -> Enumerated:
    a, b = script.as_number(first), script.as_number(second)
    return _truth(script, a, b, order(script, a, b)[0])


def equal(script: ValueScript, first: NodeValue, second: NodeValue) -> Enumerated:
    a, b = script.as_number(first), script.as_number(second)
    return _truth(script, a, b, negated(script.any(order(script, a, b))))


def agreed(script: ValueScript, low: NodeValue, high: NodeValue) -> Symbolic:
    number = script.as_number(low)
    return number._replace(defined=script.above(equal(script, number, high)))


def by_halves(combine: Callable[[Symbolic, Symbolic], Symbolic], numbers: Sequence[Symbolic]) -> Symbolic:
    """Combines the numbers in pairs until one is left, in the same order as the engine does."""
    while half := len(numbers) // 2:
        numbers = [*map(combine, numbers[:half], numbers[half : 2 * half]), *numbers[2 * half :]]
    return numbers[0]


def extreme(is_greatest: bool, script: ValueScript, *args: NodeValue) -> Symbolic:
    """Returns the least or the greatest. Of two numbers that the engine finds equal, it may be either."""

    def better(a: Symbolic, b: Symbolic) -> Symbolic:
        wins, loses = order(script, a, b)[:: -1 if is_greatest else 1]
        if not (a.precision.is_plain and b.precision.is_plain):
            tie_break = script.free("Bool", ("tie", is_greatest, a[1:3], b[1:3]))
            wins = script.any([wins, script.all([negated(loses), tie_break])])
        return chosen(script, wins, a, b)._replace(defined=script.all([a.defined, b.defined]))

    return by_halves(better, [script.as_number(each) for each in args])
