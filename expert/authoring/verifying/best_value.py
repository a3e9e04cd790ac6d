"""Translates the best value of a number, date or text, without enumerating every combination of its rules."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from expert.authoring.verifying.arithmetic import rounded, rounding_error, within
from expert.authoring.verifying.smtlib import FALSE, TRUE, absolute, negated
from expert.authoring.verifying.values import (
    UNKNOWN,
    Enumerated,
    NodeValue,
    Symbolic,
    ValueScript,
    constant,
    enumerated,
)
from expert.operators.base import Array
from expert.operators.best_value import BestPart, BestValue, combine_by_value
from expert.operators.certainty import TOLERANCE


def best_value(
    script: ValueScript, operator: BestValue, args: Sequence[NodeValue], reading: float
) -> NodeValue:
    """Returns the best value, its certainty or whether there is a clash, as `reading` selects."""
    values, contributions, nothing = args[0::2], args[1::2], constant(0.0)
    is_listed = all(isinstance(each, dict) for each in values)
    candidates: list[NodeValue]
    if is_listed:
        by_value = defaultdict(list)
        for value, contribution in zip(values, contributions, strict=True):
            for each, guard in enumerated(value).items():
                if math.isfinite(each):  # A rule whose value is undefined does not fire.
                    by_value[each].append(script.select(guard, contribution, nothing))
        candidates, evidence = [constant(each) for each in by_value], list(by_value.values())
    else:
        candidates = [_nearly(script, each) for each in values]
        evidence = [
            [
                script.select(_same(script, value, other), contribution, nothing)
                for other, contribution in zip(values, contributions, strict=True)
            ]
            for value in values
        ]
    certainties = [_pooled(script, each) for each in evidence]
    holding = [script.select(script.above(each, operator.cutoff), each, nothing) for each in certainties]
    top = script.maximum([nothing, *holding])
    if reading == BestPart.CERTAINTY:
        return top
    leads = [script.above(script.apply_to_all(_is_best, [each, top])) for each in certainties]
    tied = _two_of(script, leads) if is_listed else _two_values(script, leads, values)
    if reading == BestPart.CONFLICT:
        clash = script.all([tied, TRUE if operator.ties_conflict else enumerated(top).get(1.0, FALSE)])
        return script.either(script.any([clash, *(_opposed(script, each) for each in evidence)]))
    alone = [script.all([each, negated(tied)]) for each in leads]
    if is_listed:
        return script.merge_guards(
            [*zip(by_value, alone, strict=True), (UNKNOWN, negated(script.any(alone)))]
        )
    best: NodeValue = constant(UNKNOWN)
    for guard, candidate in zip(alone, candidates, strict=True):
        best = script.select(guard, candidate, best)
    return best


def _nearly(script: ValueScript, value: NodeValue) -> Symbolic:
    defined, term = script.as_number(value)
    if isinstance(value, Symbolic):
        term = rounded(script, term, rounding_error(absolute(term)))
    return Symbolic(defined, term)


def _same(script: ValueScript, first: NodeValue, second: NodeValue) -> str:
    """Returns a formula for "the engine finds the values equal", as it may if they differ by rounding."""
    a, b = sorted(script.as_number(each).term for each in (first, second))
    if a == b:
        return TRUE
    near = within(a, b, rounding_error(absolute(b), 3))
    return script.free("Bool", ("same", a, b), lambda name: f"(ite {name} {near} (distinct {a} {b}))")


def _pooled(script: ValueScript, contributions: list[NodeValue]) -> Enumerated:
    def weigh(x: Array) -> Array:
        found, certainties = combine_by_value(np.ones_like(x), x), np.zeros(x.shape[1])
        certainties[found.cases] = found.certainties
        return certainties

    return script.apply_to_all(weigh, script.merge_certain(script.merge_certain(contributions), -1.0))


def _is_best(x: Array) -> Array:
    leads: Array = ((x[1] > 0) & (x[0] >= np.where(x[1] == 1, 1, x[1] - TOLERANCE))) * 1.0
    return leads


def _opposed(script: ValueScript, contributions: list[NodeValue]) -> str:
    return script.all(
        script.any(enumerated(each).get(side, FALSE) for each in contributions) for side in (1.0, -1.0)
    )


def _two_of(script: ValueScript, formulas: list[str]) -> str:
    one = two = FALSE
    for each in formulas:
        one, two = script.any([one, each]), script.any([two, script.all([one, each])])
    return two


def _two_values(script: ValueScript, leads: list[str], values: Sequence[NodeValue]) -> str:
    return script.any(
        script.all([first, second, negated(_same(script, a, b))])
        for (first, a), (second, b) in combinations(zip(leads, values, strict=True), 2)
    )
