"""Lowers conditions to the literals of a clause."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import Condition, Equation, Filter, Operand, ParameterSource, Use
from expert.compiler.lowering.clauses.bindings import BindingLowering, Feed, NodeValues
from expert.compiler.lowering.clauses.registry import Bound, Registry, arguments
from expert.compiler.lowering.node_map import ValueNodes
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context
from expert.compiler.program.terms import Constant, Variable
from expert.datalog.clauses import (
    Argument,
    BindingBatch,
    Comparison,
    Compute,
    Literal,
    Lookup,
    Relation,
    Scan,
)
from expert.datalog.digits import is_short, restore_digits
from expert.datalog.vm import storage_kernel as k
from expert.datalog.vm.join_kernel import EQUAL, EXACTLY, GREATER, LESS
from expert.errors import LimitError, RuleError
from expert.operators.base import Array, Bounds, Ref
from expert.operators.double_double import DoubleDouble, heads, plain_if_whole, undefined_where, whole_size
from expert.operators.double_double_kernel import LARGEST_WHOLE, SETTLED
from expert.operators.scalars import is_open
from expert.values import NUMBER, TEXT
from expert.values.number import LongNumeral

LONGEST_TEXT = 100_000

_ORDERINGS = {"<": LESS, "=": EQUAL, ">": GREATER}
_ORDERINGS |= {"<=": LESS | EQUAL, "!=": LESS | GREATER, ">=": GREATER | EQUAL}
_ANY_ORDERING = LESS | EQUAL | GREATER

Amount = Callable[[NodeValues, BindingBatch], Any]
Computed = tuple[Array | float, Any]
"""The certainties of a batch of bindings, and perhaps a result for each."""


class BodyBuilder:
    """Builds the body of one clause from conditions, for the case as it is or for one of its bounds."""

    def __init__(
        self, registry: Registry, bound: Bound, label: str, conditions: Sequence[Condition] = ()
    ) -> None:
        self.registry = registry
        self.bound = bound
        self.label = label
        self.cutoff = registry.program.cutoff
        self.body: list[Literal] = []
        self.is_crisp = True
        """Whether only an uncertain row can make a binding undecided."""
        for condition in conditions:
            if isinstance(condition, Use):
                self._use(condition)
            elif isinstance(condition, Equation):
                self._equation(condition)
            elif isinstance(condition, Filter):
                self._filter(condition)

    def _use(self, use: Use) -> None:
        bound = self.bound.signed(use.sign)
        if use.binds:
            relation = self.registry.of(use.source, bound, use.is_partial)
            self.body.append(Scan(relation, arguments(use.arguments)))
        else:
            self.body += [Lookup(*each, negated=use.sign < 0) for each in self.registry.lookups(use, bound)]

    def _filter(self, check: Filter) -> None:
        term, sign, context = check.term, check.sign, check.context
        if isinstance(term, terms.Unsettled):
            self._unsettled(term, context)
        elif not self._compare(term, sign):
            computation = _ComputeBuilder(self, context, term)
            ref, side = computation.lowering.premise(term), int(self.bound is Bound.UPPER)
            computation.add(lambda read, _: (read(ref if sign > 0 else ~ref)[side], None))
            self.is_crisp = False

    def _compare(self, term: terms.Premise, sign: int) -> bool:
        """Adds a comparison of plain values as literals for the kernel. Returns whether it could."""
        if not isinstance(term, terms.Compare) or (term.operator == "in" and sign < 0):
            return False
        orders_texts = term.operands[0].type is TEXT and term.operator not in ("=", "!=")
        if orders_texts or not all(isinstance(each, Variable | Constant) for each in term.operands):
            return False
        exactly = EXACTLY if any(map(_is_exact, term.operands)) else 0
        if exactly and any(map(_is_long, term.operands)):
            return False
        first, *others = arguments(term.operands)  # type: ignore[arg-type]
        operators = (">=", "<=") if term.operator == "in" else [term.operator]
        for operator, other in zip(operators, others, strict=True):
            orderings = _ORDERINGS[operator] if sign > 0 else _ANY_ORDERING ^ _ORDERINGS[operator]
            self.body.append(Comparison(orderings | exactly, (first, other)))
        return True

    def _unsettled(self, term: terms.Unsettled, context: Context) -> None:
        computation = _ComputeBuilder(self, context, *term.operands, needs_bounds=True)
        refs = _refs_of(computation.lowering, term.operands)
        computation.add(lambda read, _: (np.where(_is_open(read, refs), 1.0, -1.0), None))

    def _equation(self, equation: Equation) -> None:
        variable, expression = equation.variable, equation.expression
        is_rounded = _is_long(expression) if variable.is_exact else _is_exact(expression)
        if isinstance(expression, Variable | Constant) and not is_rounded:
            self.body.append(Comparison(EQUAL, (variable, *arguments([expression]))))  # type: ignore[arg-type]
            return
        computation = _ComputeBuilder(self, equation.context, expression)
        cutoff, bound = self.cutoff, self.bound
        nodes = computation.lowering.value(expression)
        self.is_crisp &= isinstance(expression, terms.BindingAggregate) and not equation.is_test

        def bind(read: NodeValues, batch: BindingBatch) -> Computed:
            value = read.exact(nodes.value) if expression.type is NUMBER else read(nodes.value)[0]
            certainty = read(nodes.certainty)[0]
            if expression.type is TEXT:
                _require_short(value, batch, self.label)
            return np.where((certainty > cutoff) & ~_is_open(read, nodes), certainty, -1.0), value

        def lacks_value(read: NodeValues, _: BindingBatch) -> Computed:
            value, certainty, low, high = (read(ref)[0] for ref in nodes)
            is_unknown = (certainty <= cutoff) | (low < high) | (np.isnan(value) & equation.is_test)
            return np.where(_is_open(read, nodes), float(bound), is_unknown - 1.0), None

        if equation.is_partial:
            computation.add(lacks_value)
        else:
            computation.add(bind, binds=variable)

    def amount(
        self, term: terms.Expression, context: Context, make: Callable[[BindingLowering, ValueNodes], Amount]
    ) -> Hashable:
        """Adds the working out of a number from an expression, and returns the real that holds it."""
        computation, into = _ComputeBuilder(self, context, term), object()
        function = make(computation.lowering, computation.lowering.value(term))
        computation.add(lambda read, batch: (1.0, function(read, batch)), into=into, may_fail=True)
        return into

    def guard(self, variable: Operand, find_error: Callable[[Array, BindingBatch], str | None]) -> None:
        """Adds a check that raises if `find_error` rejects a variable's values in the bindings that hold."""
        label, cutoff = self.label, self.cutoff

        def check(batch: BindingBatch) -> Computed:
            if error := find_error(np.unique(heads(batch.arguments[0])[batch.certainty > cutoff]), batch):
                raise RuleError(f"{label} {error}")
            return 1.0, None

        self.body.append(Compute(check, (variable,), may_fail=True))


def _is_exact(term: terms.Term) -> bool:
    return isinstance(term, Variable) and term.is_exact


def _is_long(term: terms.Term) -> bool:
    """Whether the term is a numeral that a fact might not hold as it is written."""
    value = getattr(term, "value", None)
    return isinstance(value, float) and (type(value) is LongNumeral or not is_short(value))


def _refs_of(lowering: BindingLowering, operands: Sequence[terms.Term]) -> list[Ref]:
    return [
        ref
        for each in operands
        for ref in ([lowering.premise(each)] if isinstance(each, terms.Premise) else lowering.value(each))
    ]


def _is_open(read: NodeValues, refs: Sequence[Ref]) -> np.ndarray:
    moving: np.ndarray = np.logical_or.reduce([is_open(*read(ref)) for ref in set(refs)])
    return moving


def _require_short(codes: Array, batch: BindingBatch, label: str) -> None:
    texts = (batch.codec.decode(TEXT, code) for code in np.unique(codes).tolist())
    if any(len(text) > LONGEST_TEXT for text in texts if isinstance(text, str)):
        raise LimitError(
            f"{label} makes a text of more than {LONGEST_TEXT:,} characters. Give the recursion an end."
        )


class _ComputeBuilder:
    """Builds one `Compute`, with the lookups that bring it the values of its leaves."""

    def __init__(
        self, builder: BodyBuilder, context: Context, *parts: terms.Term, needs_bounds: bool = False
    ) -> None:
        self._builder = builder
        self._registry = registry = builder.registry
        self._context = context
        self._parts = parts
        varies = (builder.bound or needs_bounds) and any(map(registry.partials.varies, parts))
        self._bounds = (Bound.LOWER, Bound.UPPER) if varies else (Bound.ACTUAL,)
        self._arguments: list[Argument] = []
        self._reals: list[Hashable] = []
        self.lowering = BindingLowering(registry.program.contexts[0], builder.cutoff)

    def add(
        self,
        finish: Callable[[NodeValues, BindingBatch], Computed],
        binds: Variable | None = None,
        into: Hashable = None,
        may_fail: bool = False,
    ) -> None:
        lowering, label, with_bounds = self.lowering, self._builder.label, len(self._bounds) > 1
        if self._builder.bound is Bound.ACTUAL:
            may_fail |= lowering.watch_failures(self._parts)
        feeds = [self._feed(leaf.term) for leaf in lowering.leaves]

        def compute(batch: BindingBatch) -> Computed:
            return finish(lowering.evaluate(batch, feeds, with_bounds, label), batch)

        inputs = tuple(self._arguments), tuple(self._reals)
        self._builder.body.append(
            Compute(compute, *inputs, binds, into, may_fail, bool(binds and binds.is_exact))
        )

    def _real(self, relation: Relation, key: tuple[Argument, ...], default: float) -> int:
        """Adds a lookup into a new real, and returns the position of that in a batch."""
        self._reals.append(into := object())
        self._builder.body.append(Lookup(relation, key, default, into=into))
        return len(self._reals) - 1

    def _feed(self, term: terms.Term) -> Feed:
        if isinstance(term, Variable | Constant):
            position = len(self._arguments)
            self._arguments += arguments([term])
            return lambda batch: [(batch.arguments[position],) * 2]
        if isinstance(term, terms.BindingAggregate):
            return self._aggregate(term)
        if isinstance(term, terms.Expression):
            return self._parameter(term)
        use = self._registry.safety.use(term, self._context, c.names_in(term, self._context))
        sides = [[self._real(*each) for each in self._registry.lookups(use, bound)] for bound in self._bounds]

        def feed(batch: BindingBatch) -> list[Bounds]:
            found = [np.maximum.reduce([batch.reals[position][0] for position in side]) for side in sides]
            return [(found[0], found[-1])]

        return feed

    def _parameter(self, term: terms.Expression) -> Feed:
        """Feeds an expression from its row: its certainty, its value and the ends of its range.

        A number has the tail and the error of each of those three next. A tail of NaN marks a plain number.
        """
        source, key = ParameterSource(term, self._context), c.instance_of(self._context)
        is_number = term.type is NUMBER
        sides = [self._real(self._registry.of(source, bound), key, math.nan) for bound in self._bounds]

        def read(row: Array) -> list[Any]:
            values = [
                _number(row[at], *row[2 + 2 * at : 4 + 2 * at]) if is_number else row[at] for at in (1, 2, 3)
            ]
            return [values[0], row[0], *values[1:]]

        def feed(batch: BindingBatch) -> list[Bounds]:
            found = [read(batch.reals[side]) for side in sides]
            return list(zip(found[0], found[-1], strict=True))

        return feed

    def _aggregate(self, aggregate: terms.BindingAggregate) -> Feed:
        key, cutoff = c.names_in(aggregate, self._context), self._builder.cutoff
        totals, *others = self._registry.aggregate(aggregate, self._context, self._bounds[0])
        default = math.nan if aggregate.operator in ("min", "max") else 0.0
        parts = [self._real(each, key, default) for each in totals]
        negated, *unsettled = (self._real(each, key, -1.0) for (each,) in others)

        def feed(batch: BindingBatch) -> list[Bounds]:
            value = _total(aggregate.operator, [batch.reals[each] for each in parts])
            is_known = (certainty := -batch.reals[negated][0]) > cutoff
            value, certainty = undefined_where(~(is_known & np.isfinite(value)), value), certainty * is_known
            values, certainties = (value, value), (certainty, certainty)
            if unsettled:
                moves = batch.reals[unsettled[0]][0] > 0
                values = np.where(moves, -np.inf, value), np.where(moves, np.inf, value)
                certainties = np.where(moves, 0.0, certainty), np.where(moves, 1.0, certainty)
            return [values, certainties, values, values]

        return feed


def _number(head: Array, tail: Array, error: Array) -> Any:
    return head if np.isnan(tail).all() else plain_if_whole(DoubleDouble(head, tail, error))


def _total(operator: str, rows: list[Array]) -> Any:
    """Returns an aggregate's value, given its row in each relation of the total."""
    row, *rest = rows
    if operator == "count":
        return row[k.TERM_COUNT]
    if operator in ("min", "max"):
        if rest:
            greatest = plain_if_whole(DoubleDouble(row[0], *(np.nan_to_num(each[0]) for each in rest)))
        else:
            greatest = row[0] if whole_size(row[0]) <= LARGEST_WHOLE else restore_digits(row[0])
        return greatest if operator == "max" else -greatest
    error = row[k.SUM_ERROR] + np.abs(row[k.SUM_TAIL]) * 2.0**-50
    total: Any = DoubleDouble(
        row[k.SUM_HEAD], row[k.SUM_TAIL], np.where(row[k.APPROXIMATE_COUNT], -error, error)
    )
    if isinstance(whole := plain_if_whole(total), DoubleDouble):
        # Adding 0 restores the digits of a sum that has cancelled. With a great error it would give 0.
        whole = total = np.where(error < SETTLED, total + 0.0, total)
    return total / row[k.TERM_COUNT] if operator == "avg" else whole
