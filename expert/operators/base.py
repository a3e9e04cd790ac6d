"""What an operator is, and what it may know about the cases that it works on."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from operator import call
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.values import Codec

if TYPE_CHECKING:
    from expert.compiler.program.declarations import Model
    from expert.engine.models.posterior import ModelCache

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Bounds = tuple[Array, Array]

Ref = int
"""A node of the graph, or with `~` its negation."""

Window = tuple[float, float]
"""The stretch of a node's range in which a change would matter to whatever reads it."""

EVERYTHING: Window = (-math.inf, math.inf)


def crossing(cutoff: float) -> Window:
    """The window of a reader that only cares whether a node is above the level."""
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
    """The columns of one context: its instances, in the order of their parents.

    For bounds, each open list also has a phantom column after the real ones, for an instance to come.
    """

    parents: Indices
    real: int


@dataclass(slots=True)
class EvalContext:
    columns: list[InstanceColumns]
    codec: Codec
    calls: dict[Any, float]
    """The result of each call to a Python function, by operator and arguments."""
    failures: dict[Any, tuple[str, Exception]]
    """For a call that failed, how it reads and what it raised. For a relational step, its error."""
    bags: list[Bounds] = field(default_factory=list)
    """The values that a rule with variables concludes, with the size of its evidence for each."""
    beliefs: "dict[Model, ModelCache]" = field(default_factory=dict)
    """What each model has made of its evidence."""
    external: Callable[..., list[Array]] | None = None
    """Works out the nodes of an `External`, for each side, from the arrays so far."""
    parameters: dict[Any, Any] | None = None
    """For each case, what rules with variables have read of it that will not change again."""
    advice_limits: dict[Any, Any] = field(default_factory=dict)
    """For a piece of advice with variables and an instance, the numbers that its rule compares."""


class OpenNode(NamedTuple):
    """A node that could still change within `window`."""

    ref: Ref
    args: tuple[Ref, ...]
    param: float
    window: Window
    bounds: Callable[[Ref], tuple[float, float]]

    def capped(self) -> Window:
        """The window, up to the node's upper bound."""
        return self.window[0], min(self.window[1], self.bounds(self.ref)[1])


class Operator:
    """Arguments come as `x[argument, node, column]`, and each node's own constant as `param[node, 0]`."""

    phase = Phase.ARITHMETIC
    padding: float | None = None
    """An argument that changes nothing, so that nodes with fewer arguments can share a step."""
    foldable = True
    """Whether constant arguments make a constant result."""

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        raise NotImplementedError

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        """The least and greatest values. This serves any operator that rises with its arguments."""
        return self.value(low, param, eval_context), self.value(high, param, eval_context)

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        """The arguments to ask about, in order. The caller drops those that are settled in their window."""
        return [(arg, EVERYTHING) for arg in node.args]


class External(Operator):
    """An operator that the engine works out by other means, from whatever rows it needs."""

    phase = Phase.BROADCAST
    foldable = False
    reads: list[Ref]
    """What has to be complete first."""


NumpyCalls = list[Callable[[], object]]


def run_calls(calls: NumpyCalls) -> None:
    deque(map(call, calls), 0)  # A loop with no Python in it.


class PreboundOperator(Operator):
    """An operator so common that it is written as numpy calls bound ahead of time to their arrays.

    With one case the arrays are tiny, and this halves the cost of a step.
    """

    def calls(self, x: Array, param: Array, out: Array) -> NumpyCalls:
        """What computes the value into `out`. They may overwrite `x`."""
        raise NotImplementedError

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        out: Array = np.empty_like(x[0])
        run_calls(self.calls(x.copy(), param, out))
        return out


def may_be_any(truths: NDArray[np.bool_]) -> bool:
    """For skipping work that would change nothing. A tape has to do it, since it serves every case."""
    return not isinstance(truths, np.ndarray) or bool(np.count_nonzero(truths))


def sign_of(truth: NDArray[np.bool_]) -> Array:
    return truth * 2.0 - 1.0
