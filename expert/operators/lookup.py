"""The operators of an indexed decision table. They give values only: bounds come from the full plan."""

import numpy as np

from expert.operators.base import Array, EvalContext, Operator, Phase
from expert.operators.row_index import UNKNOWN_CLASS, first_hit, step_function, step_value
from expert.operators.tracing import is_traced


class StepFunction(Operator):
    """Gives `values[n]`, where n is how many of the sorted `edges` are at or below the argument."""

    phase = Phase.BROADCAST

    def __init__(self, edges: Array, values: Array) -> None:
        self.edges = edges
        self.values = values

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        if is_traced(x):
            return x.tracer.search(step_value, step_function(self.edges, self.values), x)  # type: ignore
        found: Array = self.values.take(self.edges.searchsorted(x[0], "right"))
        return found


class OrderedClass(Operator):
    """The class of a number, date or text. The node's constant is the threshold.

    Its arguments are the class of the nearest constant in the column, whether the value is below that
    constant, whether it is above, and the value's certainty.
    """

    phase = Phase.REDUCE

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return np.where(x[3] > param, x[0] + (x[2] - x[1]) * 0.5, UNKNOWN_CLASS)


class ListedClass(Operator):
    """The class of a listed attribute, given the certainties of the values that a column names.

    It is n if the nth value holds and the others fail, and 0 if they all fail. The node's constant is the
    threshold.
    """

    phase = Phase.REDUCE
    padding = -2.0

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        place = np.maximum.reduce((x > param) * np.arange(1.0, len(x) + 1)[:, None, None])
        not_failing = np.add.reduce(x >= -param, dtype=np.float64)
        return np.where(not_failing == (place > 0), place, UNKNOWN_CLASS)


class RowLookup(Operator):
    """Searches a table's index. Its two nodes, with the constants 0 and 1, are the results of `first_hit`."""

    phase = Phase.HIT_POLICY
    foldable = False

    def __init__(self, index: Array) -> None:
        self.index = index

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        if is_traced(x):
            return x.tracer.search(first_hit, self.index, x[:, 0])  # type: ignore
        index, rows = self.index.data, range(len(x))
        found = [first_hit(index, (case, rows, 0, 1)) for case in x[:, 0].T.tolist()]
        return np.reshape(found, (-1, 2)).T


ORDERED_CLASS, LISTED_CLASS = OrderedClass(), ListedClass()
