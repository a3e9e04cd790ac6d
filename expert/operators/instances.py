"""Operators that carry rows between a context and its parent."""

from collections.abc import Iterable

import numpy as np

from expert.operators.base import Array, Bounds, EvalContext, OpenNode, Operator, Phase, Ref, Window
from expert.operators.scalars import is_open, snap_to_decimal


class Broadcast(Operator):
    """Gives each instance of a context its parent's value."""

    phase = Phase.BROADCAST
    foldable = False

    def __init__(self, context: int) -> None:
        self.context = context

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        inherited: Array = x[0].take(eval_context.columns[self.context].parents, 1)
        return inherited

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        return [(node.args[0], node.window)]


class Reduce(Operator):
    """Reduces a value over the instances that exist, for each parent."""

    phase = Phase.REDUCE
    foldable = False

    def __init__(self, context: int, parent: int, ufunc: np.ufunc, identity: float) -> None:
        self.context = context
        self.parent = parent
        self.ufunc = ufunc
        self.identity = identity

    def reduce(self, x: Array, eval_context: EvalContext) -> Array:
        columns = eval_context.columns[self.context]
        result = np.full((len(x), len(eval_context.columns[self.parent].parents)), self.identity)
        if columns.real:
            parents = columns.parents[: columns.real]
            starts = np.flatnonzero(np.concatenate([[True], parents[1:] != parents[:-1]]))
            result[:, parents[starts]] = self.ufunc.reduceat(x[:, : columns.real], starts, axis=1)
        return result

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        result = self.reduce(x[0], eval_context)
        return (
            snap_to_decimal(result, self.reduce(np.abs(x[0]), eval_context))
            if self.ufunc is np.add
            else result
        )

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        columns = eval_context.columns[self.context]
        moving = is_open(low[0], high[0])
        moving[:, columns.real :] = True
        nodes, places = moving.nonzero()
        least = self.value(low, param, eval_context)
        most = least.copy()
        least[nodes, columns.parents[places]], most[nodes, columns.parents[places]] = -np.inf, np.inf
        return least, most


class ForAll(Reduce):
    """`forall`: the least certainty among the instances, and 1 over none."""

    def __init__(self, context: int, parent: int) -> None:
        super().__init__(context, parent, np.minimum, 1.0)

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        columns = eval_context.columns[self.context]
        least, awaiting = self.reduce(low[0], eval_context), columns.parents[columns.real :]
        least[:, awaiting] = np.minimum(least[:, awaiting], low[0][:, columns.real :])
        return least, self.reduce(high[0], eval_context)

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        return [(node.args[0], node.capped())]
