"""Forward chaining: runs the plan's steps on arrays of `[row, column]`, one array for each context.

A column is a case or an instance, so one case, a table and contexts all take this path.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from expert.compiler.graph import node_of
from expert.compiler.plan import Loop, Plan, Step
from expert.engine.case import Instance
from expert.operators.base import Array, Ref, Scene
from expert.operators.certainty import TOLERANCE


@dataclass(slots=True)
class State:
    plan: Plan
    rows: list[Array]
    scene: Scene
    instances: list[list[Instance]]
    """For each context, the instance in each column. A table with no contexts leaves it empty."""

    def read(self, ref: Ref, instance: Instance) -> float:
        """The node's value for the instance, or for its ancestor in the node's context."""
        node = ref if ref >= 0 else ~ref
        context = self.plan.graph.contexts[node]
        value: float = self.rows[context.index].item(self.plan.rows[node], instance.up(context).column)
        return value if ref >= 0 else -value


class Probe:
    """Reads many nodes of one context at once."""

    def __init__(self, plan: Plan, refs: Sequence[Ref]) -> None:
        self._context = plan.graph.contexts[node_of(refs[0])].index if refs else 0
        self._rows = np.array([plan.rows[node_of(ref)] for ref in refs], np.intp)
        signs = [1.0 if ref >= 0 else -1.0 for ref in refs]
        self._signs = np.array(signs)[:, None] if -1 in signs else None

    def read(self, state: State) -> Array:
        values: Array = state.rows[self._context].take(self._rows, 0)
        return values if self._signs is None else values * self._signs


def allocate(plan: Plan, heads: Sequence[Array]) -> list[Array]:
    arrays = []
    for height, head in zip(plan.heights, heads, strict=True):
        rows = np.empty((height, head.shape[1]))
        rows[: len(head)] = head
        arrays.append(rows)
    return arrays


@np.errstate(all="ignore")
def evaluate(plan: Plan, rows: list[Array], scene: Scene) -> None:
    _run(plan.steps, rows, scene)


@np.errstate(all="ignore")
def evaluate_bounds(plan: Plan, low: list[Array], high: list[Array], scene: Scene) -> None:
    """Finds each node's least and greatest value, from those of the inputs."""
    _bound(plan.steps, low, high, scene)


def _run(steps: Sequence[Step | Loop], rows: list[Array], scene: Scene) -> None:
    for step in steps:
        if isinstance(step, Loop):
            _repeat(step, lambda steps: _run(steps, rows, scene), [rows])
            continue
        operator, source, args, params, target, own, negated = step
        rows[target][own] = result = operator.value(rows[source].take(args, 0), params, scene)
        if negated:
            np.negative(result, rows[target][negated])


def _bound(steps: Sequence[Step | Loop], low: list[Array], high: list[Array], scene: Scene) -> None:
    for step in steps:
        if isinstance(step, Loop):
            _repeat(step, lambda steps: _bound(steps, low, high, scene), [low, high])
            continue
        operator, source, args, params, target, own, negated = step
        least, most = operator.bounds(low[source].take(args, 0), high[source].take(args, 0), params, scene)
        low[target][own], high[target][own] = least, most
        if negated:
            np.negative(most, low[target][negated])
            np.negative(least, high[target][negated])


def _repeat(loop: Loop, run: Callable[[list[Step]], None], arrays: list[list[Array]]) -> None:
    """Starts from no evidence and only lets it grow, so that no belief on a cycle can rest on itself."""
    round_number, growing = 0, True
    while growing:
        run(loop.steps)
        round_number, growing = round_number + 1, False
        for carry in loop.carries:
            for rows in (each[carry.context] for each in arrays):
                old, new = rows[carry.rows], rows[carry.sources]
                if np.count_nonzero(new > old):
                    growing = True
                    rows[carry.rows] = np.maximum(old, new)
                    rows[carry.rounds] = np.where(new > old + TOLERANCE, round_number, rows[carry.rounds])
