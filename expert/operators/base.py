"""The interface of an operator, and the context in which it is evaluated."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from operator import call
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.values import Codec

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Bounds = tuple[Array, Array]

Ref = int
"""A node of the graph, or with `~` its negation."""

Window = tuple[float, float]
"""The part of a node's range in which a change would matter to the node that consumes it."""

EVERYTHING: Window = (-math.inf, math.inf)


def crossing(cutoff: float) -> Window:
    """Returns the window of a consumer that only cares whether a node is above the cutoff."""
    return cutoff, math.nextafter(cutoff, math.inf)


class Phase(IntEnum):
    """The order of operators within a dependency level. Nodes that agree on it share their numpy calls."""

    BROADCAST = 1
    ARITHMETIC = 2
    COMPARE = 3
    SCALE = 4
    TEST = 5
    LOGIC = 6
    REDUCE = 7
    HIT_POLICY = 8
    FIRE = 9
    COMBINE = 10
    COUNT_CERTAIN = 11
    EXCLUSIVE = 12
    MASK = 13
    SELECT = 14
    LOOP = 15


@dataclass(slots=True)
class InstanceColumns:
    """The columns of one context's array: its instances, in the order of their parents.

    For bounds, each open list also has a phantom column after the `real` ones, for an instance to come.
    """

    parents: Indices
    real: int


@dataclass(slots=True)
class EvalContext:
    """What one evaluation's operators share, beside their arguments."""

    columns: list[InstanceColumns]
    codec: Codec
    calls: dict[Any, float]
    """The result of each call to a Python function, by operator and arguments."""
    failures: dict[Any, tuple[str, Exception]]
    """For a call that failed, how it reads and what it raised. For a relational step, its error."""
    bags: list[Bounds] = field(default_factory=list)
    """The values that a rule with variables concludes, as `[part, value]`, and its evidence for each."""
    beliefs: dict[Any, Any] = field(default_factory=dict)
    """By model, the posteriors that the engine has computed."""
    external: Callable[..., list[Array]] | None = None
    """Computes the nodes of an `External` operator, for each side, from the arrays so far."""
    parameters: dict[Any, Any] | None = None
    """For each case, what rules with variables have read of it that will not change again."""
    case_block: Any = None
    """The facts of all the cases, if they are rows of a table that one database evaluates together."""
    advice_limits: dict[Any, Any] = field(default_factory=dict)
    """For a piece of advice with variables and an instance, the numbers that its rule compares."""


class OpenNode(NamedTuple):
    """A node that an answer could still change within `window`, as backward chaining passes it to `needs`."""

    ref: Ref
    args: tuple[Ref, ...]
    param: float
    window: Window
    bounds: Callable[[Ref], tuple[float, float]]

    def capped(self) -> Window:
        """Returns the window, cut off at the node's upper bound."""
        return self.window[0], min(self.window[1], self.bounds(self.ref)[1])


class Operator:
    """An operation on many nodes and cases at once.

    Arguments come as `x[argument, node, column]`, and each node's own constant as `param[node, 0]`.
    """

    phase = Phase.ARITHMETIC
    padding: float | None = None
    """An argument that changes nothing, so that nodes with fewer arguments can share a step."""
    foldable = True
    """Whether constant arguments make a constant result."""
    numbers: slice | None = None
    """The arguments whose tails count. If any of them has tails, `x` is a `DoubleDouble`."""
    computes = False
    """Whether it makes new numbers, and so takes a `DoubleDouble` unless all is small and whole."""
    approximates = False
    """Whether its result may be approximate although its arguments are exact."""
    gives_number = True
    """Whether its result has tails where its `numbers` do. A comparison or a date has none."""

    def number_args(self, param: float) -> slice | None:
        """Returns `numbers` for a node with this constant."""
        return self.numbers

    def whole_bound(self, bounds: list[float]) -> float:
        """Returns a bound on the result's size if it is always whole, and otherwise infinity.

        `bounds` has the same for each of the `numbers`. This default serves an operator that selects one.
        """
        return math.inf if self.computes else max(bounds, default=math.inf)

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        """Returns the nodes' values, as `[node, column]`."""
        raise NotImplementedError

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        """Returns the least and greatest values. This default serves any operator that is monotone."""
        return self.value(low, param, eval_context), self.value(high, param, eval_context)

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        """Returns the arguments to ask about, in order. The caller drops those settled in their window."""
        return [(arg, EVERYTHING) for arg in node.args]


class External(Operator):
    """An operator that the engine computes, from a model or a database of facts."""

    phase = Phase.BROADCAST
    foldable = False
    reads: list[Ref]
    """The nodes that have to be computed first."""


NumpyCalls = list[Callable[[], object]]


def run_calls(calls: NumpyCalls) -> None:
    deque(map(call, calls), 0)  # A loop with no Python in it.


class PreboundOperator(Operator):
    """An operator so common that it is written as numpy calls bound ahead of time to their arrays.

    With one case the arrays are tiny, and this halves the cost of a step.
    """

    def calls(self, x: Array, param: Array, out: Array) -> NumpyCalls:
        """Returns the numpy calls that compute the value into `out`. They may overwrite `x`."""
        raise NotImplementedError

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        out: Array = np.empty_like(x[0])
        run_calls(self.calls(x.copy(), param, out))
        return out


def sign_of(truth: NDArray[np.bool_]) -> Array:
    """Returns 1 for true and -1 for false."""
    # numpy is quicker with arithmetic, and a tape with a choice.
    return truth * 2.0 - 1.0 if isinstance(truth, np.ndarray) else np.where(truth, 1.0, -1.0)
