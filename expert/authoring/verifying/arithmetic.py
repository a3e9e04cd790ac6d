"""Translates arithmetic and comparisons on symbolic numbers.

A result may be anything within the engine's rounding of the exact one, so a proof holds for its floats.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from expert.authoring.verifying.smtlib import EXACT, FALSE, TRUE, absolute, negated, real
from expert.authoring.verifying.values import (
    UNKNOWN,
    Enumerated,
    NodeValue,
    Symbolic,
    Unencodable,
    ValueScript,
    constant,
)
from expert.operators.base import Array, Operator
from expert.operators.functions import FUNCTIONS, NEGATION
from expert.operators.scalars import ADD, AGREED, DIVIDE, EQUAL, FINITE, HIGHEST, LESS, LOWEST, Comparison

_TINY, _LARGE, HUGE = real(Fraction(1, 10**300)), real(10**50), real(10**300)
_NEIGHBOURS = 256
"""How many floats to try on each side of a constant: more than a comparison's tolerance spans."""


def rounding_error(scale: str, parts: int = 2) -> str:
    """Returns a term for `scale * parts / 10^15`."""
    return f"(* {real(Fraction(parts, 10**15))} {scale})"


def within(first: str, second: str, distance: str) -> str:
    return f"(and (<= (- {first} {second}) {distance}) (<= (- {second} {first}) {distance}))"


def rounded(script: ValueScript, exact: str, distance: str) -> str:
    """Returns a variable that may be anything within `distance` of the exact term."""
    return script.free(
        "Real",
        ("rounded", exact, distance),
        lambda name: f"(and {within(name, exact, distance)} (=> {EXACT} (= {name} {exact})))",
    )


def _rounded_result(
    script: ValueScript, operands: Sequence[Symbolic], exact: str, scale: str, distance: str
) -> Symbolic:
    finite = script.free("Bool", ("finite", exact), lambda name: f"(or {name} (> {scale} {HUGE}))")
    return Symbolic(
        script.all([finite, *(each.defined for each in operands)]), rounded(script, exact, distance)
    )


def _add(script: ValueScript, *args: NodeValue) -> NodeValue:
    operands = [script.as_number(each) for each in args]
    exact = script.named("Real", f"(+ 0.0 {' '.join(each.term for each in operands)})")
    scale = script.named("Real", f"(+ 0.0 {' '.join(absolute(each.term) for each in operands)})")
    return _rounded_result(script, operands, exact, scale, rounding_error(scale, 2 + len(args) // 4))


def _multiply_or_divide(sign: str, script: ValueScript, first: NodeValue, second: NodeValue) -> NodeValue:
    """Returns a product or a quotient. Splitting on an enumerated operand's values keeps it linear."""
    if sign == "*" and isinstance(first, dict) and isinstance(second, Symbolic):
        first, second = second, first
    result: NodeValue = constant(UNKNOWN)
    if isinstance(second, dict) and len(second) > 1:
        for value, guard in second.items():
            result = script.select(guard, _multiply_or_divide(sign, script, first, constant(value)), result)
        return result
    a, b = script.as_number(first), script.as_number(second)
    if sign == "/":
        b = Symbolic(script.all([b.defined, script.named("Bool", f"(distinct {b.term} 0.0)")]), b.term)
    exact = script.named("Real", f"({sign} {a.term} {b.term})")
    size = script.named("Real", absolute(exact))
    if isinstance(second, Symbolic):
        other = absolute(b.term)
        is_tame = f"(>= {other} (/ 1.0 {_LARGE}))" if sign == "/" else f"(<= {other} {_LARGE})"
        bound = f"(<= {absolute(exact)} (* {_LARGE} {absolute(a.term)}))"
        script.linear_relaxations[exact] = f"(=> {is_tame} {bound})"
    error = f"(ite (< {size} {_TINY}) {size} {rounding_error(size, 1)})"
    return _rounded_result(script, [a, b], exact, size, error)


def _round_to_integer(lowest: float, script: ValueScript, arg: NodeValue) -> NodeValue:
    """Returns an integer between `arg + lowest` and `arg + lowest + 1`: -1 is floor, -0.5 round, 0 ceil."""
    defined, term = script.as_number(arg)
    middle = f"(+ {term} {real(lowest + 0.5)})"
    reach = f"(+ 0.5 {rounding_error(f'(+ 1.0 {absolute(term)})', 3)})"
    exact = f"(- (to_int (- {term})))" if lowest == 0 else f"(to_int (+ {term} {real(lowest + 1)}))"
    whole = script.free(
        "Int",
        ("whole", lowest, term),
        lambda name: f"(and {within(f'(to_real {name})', middle, reach)} (=> {EXACT} (= {name} {exact})))",
    )
    return Symbolic(defined, f"(to_real {whole})")


def _to_places(script: ValueScript, arg: NodeValue, places: NodeValue) -> NodeValue:
    count = next((each for each in range(16) if places == constant(float(each))), None)
    if count is None:
        raise Unencodable("the function round")
    scale = constant(10.0**count)
    whole = _round_to_integer(-0.5, script, _multiply_or_divide("*", script, arg, scale))
    return _multiply_or_divide("/", script, whole, scale)


def _agreed(script: ValueScript, low: NodeValue, high: NodeValue) -> NodeValue:
    a, b = script.as_number(low), script.as_number(high)
    equal = script.named("Bool", f"(= {a.term} {b.term})")
    return Symbolic(script.all([a.defined, b.defined, equal]), a.term)


def _compare_with_constant(
    script: ValueScript, function: Callable[[Array], Array], term: str, pivot: float
) -> str:
    """Returns an SMT formula that is true where `term` passes a comparison with the constant `pivot`.

    `function` is the engine's comparison. It is run on the floats around `pivot` to find exactly where its
    result changes, so that the formula has the engine's tolerance for rounding.
    """
    start = pivot if math.isfinite(pivot) else 0.0
    lower, upper = [start], [start]
    for _ in range(_NEIGHBOURS):
        lower.append(math.nextafter(lower[-1], -math.inf))
        upper.append(math.nextafter(upper[-1], math.inf))
    floats = [each for each in lower[:0:-1] + upper if math.isfinite(each)]
    truths = (function(np.array(floats)) > 0).tolist()
    formula = TRUE if truths[0] else FALSE
    for value, before, truth in zip(floats[1:], truths, truths[1:], strict=False):
        if truth != before:
            reached = script.named("Bool", f"(>= {term} {real(value)})")
            formula = script.any([formula, reached]) if truth else script.all([formula, negated(reached)])
    return formula


@np.errstate(all="ignore")
def _compare(operator: Comparison, script: ValueScript, first: NodeValue, second: NodeValue) -> Enumerated:
    def outcome(pivot: float, x: Array) -> Array:
        pivots = np.full_like(x, pivot)
        pair = np.array([x, pivots] if isinstance(first, Symbolic) else [pivots, x])
        return operator.possible_truths(pair, pair)[0].astype(np.float64)

    number, other = (first, second) if isinstance(first, Symbolic) else (second, first)
    if isinstance(number, Symbolic) and isinstance(other, dict):
        known = {value: guard for value, guard in other.items() if value == value}
        defined = script.all([number.defined, script.any(known.values())])
        true = script.any(
            script.all([guard, _compare_with_constant(script, partial(outcome, value), number.term, value)])
            for value, guard in known.items()
        )
    else:
        a, b = script.as_number(first), script.as_number(second)
        defined = script.all([a.defined, b.defined])
        gap = f"(- {b.term} {a.term})" if operator is LESS else absolute(f"(- {b.term} {a.term})")
        narrow, wide = rounding_error(absolute(b.term), 9), rounding_error(absolute(b.term), 21)
        apart = script.free(
            "Bool",
            ("apart", gap),
            lambda name: f"(ite {name} (or (> {gap} {narrow}) (> {gap} 0.2)) (<= {gap} {wide}))",
        )
        true = apart if operator is LESS else negated(apart)
    signs = [(1.0, script.all([defined, true])), (-1.0, script.all([defined, negated(true)]))]
    return script.merge_guards([*signs, (0.0, negated(defined))])


def _function(name: str) -> Operator:
    return FUNCTIONS[name][0].operator


ARITHMETIC: dict[Operator, Callable[..., NodeValue]] = {
    ADD: _add,
    _function("-"): lambda script, a, b: _add(script, a, script.minus(b)),
    _function("days_between"): lambda script, a, b: _add(script, b, script.minus(a)),
    _function("*"): partial(_multiply_or_divide, "*"),
    DIVIDE: partial(_multiply_or_divide, "/"),
    NEGATION.operator: ValueScript.minus,
    LOWEST: lambda script, *args: script.extreme("<", *args),
    HIGHEST: lambda script, *args: script.extreme(">", *args),
    _function("abs"): lambda script, a: script.extreme(">", a, script.minus(a)),
    _function("floor"): partial(_round_to_integer, -1.0),
    _function("round"): partial(_round_to_integer, -0.5),
    _function("ceil"): partial(_round_to_integer, 0.0),
    FUNCTIONS["round"][1].operator: _to_places,
    FINITE: ValueScript.as_number,
    AGREED: _agreed,
    LESS: partial(_compare, LESS),
    EQUAL: partial(_compare, EQUAL),
}
