"""Lowers the arithmetic on each binding to the same operators that attributes use, and runs them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from expert.compiler.analysis.conditions import is_parameter, needs_rows
from expert.compiler.lowering.failures import FailureLowering
from expert.compiler.lowering.graph import Graph, node_of
from expert.compiler.lowering.node_map import NodeMap, ValueNodes
from expert.compiler.lowering.terms import TermLowering
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context
from expert.datalog.clauses import BindingBatch
from expert.errors import LimitError, RuleError, describe_failure
from expert.operators.base import Bounds, EvalContext, Ref
from expert.operators.double_double import DoubleDouble, approximate_decimals, heads
from expert.operators.scalars import FAILED
from expert.operators.tails import stack_arguments
from expert.util.forking import calling_host
from expert.values import NUMBER, TEXT

Feed = Callable[[BindingBatch], Sequence[Bounds]]
"""The least and the greatest of each of a leaf's nodes."""

UNSETTLED_ROUNDING = (
    "rounds a number, or takes a remainder, where that needs more than the 30 digits that are kept"
)


class Leaf(NamedTuple):
    """A term whose values are fed in from the batch."""

    term: terms.Term
    nodes: Sequence[int]
    """One for a premise, a variable or a text, and those of a `ValueNodes` for any other expression."""


class BindingLowering(TermLowering):
    """A small graph for one `Compute`. Its leaves are the terms that need rows or attributes."""

    def __init__(self, root: Context, level: float) -> None:
        super().__init__(Graph(root, level), NodeMap())
        self.leaves: list[Leaf] = []
        self._failures = FailureLowering(self)
        self._failed: list[Ref] = []

    def _leaf(self, term: terms.Term, count: int) -> list[int]:
        self.leaves.append(Leaf(term, nodes := [self.graph.add_input(math.nan) for _ in range(count)]))
        return nodes

    def can_lower(self, term: terms.Term) -> bool:
        return True

    def hidden_parts(self, term: terms.Term) -> list[tuple[terms.Term, Context]] | None:
        return [] if needs_rows(term) or is_parameter(term) else None

    def _premise(self, term: terms.Premise) -> Ref:
        return self._leaf(term, 1)[0] if needs_rows(term) or is_parameter(term) else super()._premise(term)

    def _value(self, term: terms.Expression) -> ValueNodes:
        if isinstance(term, terms.Variable) or (isinstance(term, terms.Constant) and term.type is TEXT):
            return ValueNodes.exact(self._leaf(term, 1)[0], self.graph.constant(1.0))
        if not (needs_rows(term) or is_parameter(term)):
            return super()._value(term)
        value, certainty, low, high = self._leaf(term, 4)
        reads = (part.attribute.formula for part in terms.walk(term) if isinstance(part, terms.Read))
        may_be_range = any(reads) or any(isinstance(part, terms.Score) for part in terms.walk(term))
        return ValueNodes(value, certainty, low, high) if may_be_range else ValueNodes.exact(value, certainty)

    def watch_failures(self, term: terms.Term) -> bool:
        """Notes that a failed host function in the term must raise. Returns whether there is any."""
        self._failed.append(self._failures.fails(term))
        return bool(self._failures.calls)

    def evaluate(
        self, batch: BindingBatch, feeds: Sequence[Feed], with_bounds: bool, label: str
    ) -> Callable[[Ref], Bounds]:
        """Evaluates the graph on a batch, and returns a reader of each node's least and greatest."""
        graph, count, eval_context = self.graph, len(batch.certainty), EvalContext([], batch.codec, {}, {})
        found: dict[int, Bounds] = {}
        for leaf, feed in zip(self.leaves, feeds, strict=True):
            found.update(zip(leaf.nodes, feed(batch), strict=True))

            if getattr(leaf.term, "type", None) is NUMBER:
                for node in (leaf.nodes[0], *leaf.nodes[2:]):
                    found[node] = tuple(map(approximate_decimals, found[node]))  # type: ignore[assignment]

        def read(ref: Ref) -> Bounds:
            low, high = found[node_of(ref)]
            return (low, high) if ref >= 0 else (-high, -low)

        def read_heads(ref: Ref) -> Bounds:
            low, high = (heads(x.with_shown_heads() if isinstance(x, DoubleDouble) else x) for x in read(ref))
            return low, high

        for node, args in enumerate(graph.args):
            if node in graph.constants:
                found[node] = (graph.constant_columns(node, count),) * 2
            elif args:
                operator, param = graph.operators[node], np.array([[graph.params[node]]])
                sides = list(map(read, args))
                x = stack_arguments(operator, graph.params[node], [low for low, _ in sides])
                highs = (
                    stack_arguments(operator, graph.params[node], [high for _, high in sides])
                    if with_bounds
                    else x
                )
                try:
                    with calling_host(batch.lock) if getattr(operator, "host_name", None) else nullcontext():
                        if with_bounds:
                            low, high = operator.bounds(x, highs, param, eval_context)
                            found[node] = low[0], high[0]
                        else:
                            found[node] = (operator.value(x, param, eval_context)[0],) * 2
                except LimitError as error:
                    raise LimitError(f"in {label}, {error}") from None
        if eval_context.failures and not with_bounds:
            self._raise_failure(read_heads, batch.certainty >= -graph.cutoff, eval_context, label)
        return read_heads

    def _raise_failure(
        self, read: Callable[[Ref], Bounds], counts: np.ndarray, eval_context: EvalContext, label: str
    ) -> None:
        for failed in self._failed:
            for place in np.flatnonzero((read(failed)[0] > 0) & counts)[:1]:
                call = next(call for call in self._failures.calls if read(call)[0][place] == FAILED)
                arguments = [read(arg)[0].item(place) for arg in self.graph.args[call]]
                what, cause = eval_context.failures[self.graph.operators[call], *arguments]
                raise host_failure(label, what, cause)


def host_failure(label: str, call: str, cause: Exception) -> RuleError:
    error = RuleError(f"{label} calls {call}, which failed: {describe_failure(cause)}")
    error.__cause__ = cause
    return error
