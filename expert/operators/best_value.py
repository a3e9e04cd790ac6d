"""Chooses the most certain value of a number, date or text, whose candidates are only known at run time."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from expert.operators.base import (
    EVERYTHING,
    Array,
    Bounds,
    EvalContext,
    Indices,
    OpenNode,
    Operator,
    Phase,
    Ref,
    Window,
    sign_of,
)
from expert.operators.certainty import TOLERANCE, combine_log_doubts
from expert.operators.scalars import is_open, snap_to_decimal


def ties_with_best(certainty: Any, best: Any) -> Any:
    """Whether a certainty, or each of an array, ties with the greatest. Only 1 ties with 1."""
    return certainty >= best - TOLERANCE * (best != 1)


class CombinedValues(NamedTuple):
    """One entry for each distinct value of each case that has evidence."""

    cases: Indices
    values: Array
    certainties: Array
    contradicted: np.ndarray


def combine_by_value(values: Array, contributions: Array) -> CombinedValues:
    """Combines the contributions to each value of each case. Both arrays are `[contribution, case]`."""
    cases, sources = np.nonzero(contributions.T)
    values, contributions = values[sources, cases], contributions[sources, cases]
    if not np.count_nonzero(cases[1:] == cases[:-1]):
        return CombinedValues(cases, values, contributions, np.zeros(len(cases), bool))
    values = snap_to_decimal(values, np.abs(values))
    order = np.lexsort((values, cases))
    cases, values, contributions = cases[order], values[order], contributions[order]
    starts = np.flatnonzero(np.concatenate([[True], (cases[1:] != cases[:-1]) | (values[1:] != values[:-1])]))
    logs = np.add.reduceat(np.log1p(-np.maximum([contributions, -contributions], 0)), starts, axis=1)
    return CombinedValues(
        cases[starts], values[starts], combine_log_doubts(logs), np.isinf(logs[0]) & np.isinf(logs[1])
    )


class BestPart(IntEnum):
    """Which part of the result a `BestValue` node gives. It is the node's constant."""

    VALUE = 0
    CERTAINTY = 1
    CONFLICT = 2


class BestValue(Operator):
    """The most certain value that holds, or unknown in a tie.

    Its arguments alternate: a value, and a contribution to it. Two certain values are a conflict, and with
    `ties_conflict`, so is any tie.
    """

    phase = Phase.COMBINE
    padding = 0.0

    def __init__(self, cutoff: float, ties_conflict: bool) -> None:
        self.cutoff = cutoff
        self.ties_conflict = ties_conflict

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        count = x[0].size
        found = combine_by_value(x[0::2].reshape(len(x) // 2, count), x[1::2].reshape(len(x) // 2, count))
        top = np.zeros(count)
        np.maximum.at(top, found.cases, found.certainties * (found.certainties > self.cutoff))
        lead = top[found.cases]
        leading = (lead > 0) & ties_with_best(found.certainties, lead)
        value = np.full(count, np.nan)
        value[found.cases[leading]] = found.values[leading]
        tied = np.bincount(found.cases[leading], minlength=count) > 1
        value[tied] = np.nan
        conflict = tied if self.ties_conflict else tied & (top == 1)
        conflict[found.cases[found.contradicted]] = True
        return _choose(param, *np.array([value, top, sign_of(conflict)]).reshape(3, *x.shape[1:]))

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        moving = is_open(low, high)
        counts = (low[1::2] != 0) | (high[1::2] != 0)
        open_ = (moving[1::2] | (moving[0::2] & counts)).any(0)
        settled = self.value(np.where(open_ | moving, 0.0, low), param, eval_context)
        # A value that is certain for good could only be contradicted.
        proof = (low[1::2] == 1) & ~moving[0::2]
        proved = proof.any(0)
        may_lead = np.where(proved, proof, high[1::2] > 0)
        least = _choose(param, np.fmin.reduce(np.where(may_lead, low[0::2], np.nan)), proved * 1.0, -1.0)
        most = _choose(param, np.fmax.reduce(np.where(may_lead, high[0::2], np.nan)), 1.0, 1.0)
        return np.where(open_, least, settled), np.where(open_, most, settled)

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        for value, contribution in zip(node.args[0::2], node.args[1::2], strict=True):
            if node.bounds(contribution) != (0, 0):
                yield contribution, EVERYTHING
                yield value, EVERYTHING


class OnlyValue(BestValue):
    """A quicker `BestValue`, for evidence of which at most one contribution is ever other than 0."""

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        top, value = x[1::2].max(0), np.where(x[1::2] > self.cutoff, x[0::2], -np.inf).max(0)
        holds = top > self.cutoff
        return _choose(param, np.where(holds, value, np.nan), np.where(holds, top, 0.0), -1.0)


def _choose(part: Array, value: Array, certainty: Array | float, conflict: Array | float) -> Array:
    return np.where(part == BestPart.VALUE, value, np.where(part == BestPart.CERTAINTY, certainty, conflict))
