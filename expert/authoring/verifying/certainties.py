"""Translates operators on symbolic certainties, such as a model's, allowing all the engine's results."""

from collections.abc import Callable, Sequence

from expert.authoring.verifying.smtlib import EXACT, FALSE, TRUE, absolute, negated, real, within
from expert.authoring.verifying.symbolic import Precision, Symbolic, computed
from expert.authoring.verifying.values import (
    NodeValue,
    ValueScript,
    constant,
    is_small,
)
from expert.operators.base import Operator
from expert.operators.certainty import (
    AS_CF,
    AS_NUMBER,
    COMBINE,
    EXCLUSIVE,
    NEARLY_CERTAIN,
    SCALE,
    round_one_cf,
)

_ZERO, _ONE = constant(0.0), constant(1.0)
_NOISE = real(1e-12)
"""An upper bound on the rounding error of a certainty."""


def rounded(script: ValueScript, exact: str, distance: str) -> str:
    """Returns a variable that may be anything within `distance` of the exact term."""
    return script.free(
        "Real",
        ("rounded", exact, distance),
        lambda name: f"(and {within(name, exact, distance)} (=> {EXACT} (= {name} {exact})))",
    )


def shown_above(script: ValueScript, value: NodeValue, level: float) -> str:
    """Returns a formula for the value being above the level, once it is rounded for a result."""
    if isinstance(value, Symbolic):
        return script.above(Symbolic(TRUE, rounded(script, value.term, _NOISE)), level)
    return script.where(value, lambda each: each > 0 and round_one_cf(each) > level)


def is_certain(script: ValueScript, value: NodeValue) -> str:
    return script.above(value, NEARLY_CERTAIN)


def scaled(script: ValueScript, first: NodeValue, second: NodeValue) -> NodeValue:
    """Returns the product of two certainties. Splitting on an enumerated operand's values keeps it linear."""
    first, second = sorted([first, second], key=lambda each: isinstance(each, dict))
    term = script.as_number(first).term
    if isinstance(second, Symbolic):
        return Symbolic(TRUE, rounded(script, f"(* {term} {second.term})", _NOISE))
    exact = {0.0: _ZERO, 1.0: first, -1.0: script.minus(first)}
    result: NodeValue = _ZERO
    for factor, guard in second.items():
        product = exact.get(factor) or Symbolic(TRUE, rounded(script, f"(* {term} {real(factor)})", _NOISE))
        result = script.select(guard, product, result)
    return result


def _combined(script: ValueScript, *sizes: NodeValue) -> NodeValue:
    """Over-approximates combined evidence. The `sizes` of the contributions alternate for and against.

    The result is certain only if a contribution is. If all are on one side, it is at least the strongest.
    """
    sides = sizes[0::2], sizes[1::2]
    proved, refuted = (script.any(is_certain(script, each) for each in side) for side in sides)
    pro, con = (script.as_number(script.maximum([_ZERO, *side])).term for side in sides)

    def allowed(name: str) -> str:
        return (
            f"(and (<= {absolute(name)} {real(NEARLY_CERTAIN)}) (=> (= {pro} {con} 0.0) (= {name} 0.0))"
            f" (=> (= {con} 0.0) (>= {name} (- {pro} {_NOISE})))"
            f" (=> (= {pro} 0.0) (<= {name} (- {_NOISE} {con}))))"
        )

    unsure = Symbolic(TRUE, script.free("Real", ("combined", repr(sizes)), allowed))
    sure = script.select(script.all([proved, refuted]), _ZERO, script.either(proved))
    return script.select(script.any([proved, refuted]), sure, unsure)


def _exclusive(script: ValueScript, own: NodeValue, certain_count: NodeValue) -> NodeValue:
    loses = script.all([script.above(certain_count), negated(is_certain(script, own))])
    return script.select(loses, constant(-1.0), own)


def _strength(script: ValueScript, value: NodeValue) -> NodeValue:
    number = script.as_number(value)
    term = computed(script, number)
    fits = script.all([number.defined, script.named("Bool", f"(<= {absolute(term)} {real(1 + 1e-14)})")])
    if not number.precision.is_plain:
        term = rounded(script, term, f"(* {_NOISE} {absolute(term)})")
    clipped = script.maximum([script.minimum([Symbolic(TRUE, term), _ONE]), constant(-1.0)])
    return script.select(fits, clipped, _ZERO)


def _as_number(script: ValueScript, value: NodeValue) -> NodeValue:
    return Symbolic(
        TRUE, rounded(script, script.as_number(value).term, real(2e-9)), Precision(10**9, (), FALSE)
    )


def exceeds(script: ValueScript, pair: Sequence[NodeValue]) -> str:
    if is_small(pair):
        return script.above(script.apply_to_all(lambda x: x[0] - x[1], pair))
    first, second = (script.as_number(each).term for each in pair)
    return script.named("Bool", f"(> {first} {second})")


SYMBOLIC_CERTAINTIES: dict[Operator, Callable[..., NodeValue]] = {
    COMBINE: _combined,
    EXCLUSIVE: _exclusive,
    SCALE: scaled,
    AS_CF: _strength,
    AS_NUMBER: _as_number,
}
