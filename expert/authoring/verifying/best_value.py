"""Translates the best value of a number, date or text, without enumerating every combination of its rules."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from expert.authoring.verifying.smtlib import EXACT, FALSE, TRUE, negated, real, within
from expert.authoring.verifying.symbolic import Symbolic, error_of, size_of
from expert.authoring.verifying.values import (
    UNKNOWN,
    Enumerated,
    NodeValue,
    ValueScript,
    constant,
    enumerated,
)
from expert.operators.base import Array
from expert.operators.best_value import BestPart, BestValue, OnlyValue, combine_by_value
from expert.operators.certainty import TOLERANCE


def best_value(
    script: ValueScript, operator: BestValue, args: Sequence[NodeValue], reading: float
) -> NodeValue:
    """Returns the best value, its certainty or whether there is a clash, as `reading` selects."""
    values, contributions, nothing = args[0::2], args[1::2], constant(0.0)
    is_listed = all(isinstance(each, dict) for each in values)
    if is_listed:
        by_head = defaultdict(list)
        for value, contribution in zip(values, contributions, strict=True):
            for each, guard in enumerated(value).items():
                if math.isfinite(each):  # A rule whose value is undefined does not fire.
                    by_head[float(each)].append((each, script.select(guard, contribution, nothing)))
        evidence = [[contribution for _, contribution in group] for group in by_head.values()]
    elif isinstance(operator, OnlyValue):
        evidence = [[each] for each in contributions]
    else:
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
    if is_listed:
        tied = _two_of(script, leads)
    else:
        tied = FALSE if isinstance(operator, OnlyValue) else _two_values(script, leads, values)
    if reading == BestPart.CONFLICT:
        clash = script.all([tied, TRUE if operator.ties_conflict else enumerated(top).get(1.0, FALSE)])
        return script.either(script.any([clash, *(_opposed(script, each) for each in evidence)]))
    alone = [script.all([each, negated(tied)]) for each in leads]
    if not is_listed:
        gives = (
            script.all([lead, script.above(each)]) for lead, each in zip(alone, contributions, strict=True)
        )
        return _any_of(script, [*zip(values, gives, strict=True)], isinstance(operator, OnlyValue))
    pairs = [(UNKNOWN, negated(script.any(alone)))]
    for lead, group in zip(alone, by_head.values(), strict=True):
        found = constant(group[0][0])
        if len({each for each, _ in group}) > 1:
            found = enumerated(_any_of(script, [(constant(x), script.above(size)) for x, size in group]))
        pairs += [(each, script.all([lead, guard])) for each, guard in found.items()]
    return script.merge_guards(pairs)


def _any_of(script: ValueScript, offers: list[tuple[NodeValue, str]], is_sole: bool = False) -> NodeValue:
    """Returns one of the values whose formulas are true. They have one head, but their tails may differ."""
    best: NodeValue = constant(UNKNOWN)
    is_found = FALSE
    for value, is_offered in offers:
        replaces = TRUE if is_sole else script.free("Bool", ("replaces", repr(value), repr(best)))
        best = script.select(script.all([is_offered, script.any([negated(is_found), replaces])]), value, best)
        is_found = script.any([is_found, is_offered])
    return best


def _same(script: ValueScript, first: NodeValue, second: NodeValue) -> str:
    """Returns a formula for two values having the same nearest float, which pools their evidence."""
    a, b = sorted((script.as_number(each) for each in (first, second)), key=repr)
    if a[1:3] == b[1:3]:
        return TRUE
    equal = script.named("Bool", f"(= {a.term} {b.term})")
    if a.precision.is_plain and b.precision.is_plain:
        return equal
    errors, size = f"(+ {error_of(script, a)} {error_of(script, b)})", size_of(script, b.term)
    digits = 2e-14 if a.precision.may_be_approximate or b.precision.may_be_approximate else 3e-16
    near = within(a.term, b.term, f"(+ {errors} (* {real(digits)} {size}))")
    sure = script.all([equal, script.any([EXACT, _rounds_one_way(a, size, errors)])])
    near = script.all([near, script.any([equal, negated(EXACT)])])
    return script.free("Bool", ("same", near, sure), lambda name: f"(ite {name} {near} (not {sure}))")


def _rounds_one_way(number: Symbolic, size: str, error: str) -> str:
    """Returns a formula for being 0, or a short decimal that is clear of the midpoints between floats."""
    is_short = f"(and (< {size} {real(1e13)}) (is_int (* 100.0 {number.term})))"
    return f"(or (= {size} 0.0) (and {is_short} (< {error} (* {real(1e-19)} {size}))))"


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
