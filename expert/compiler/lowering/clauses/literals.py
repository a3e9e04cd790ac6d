"""Lowers conditions to the literals of a clause."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import Condition, Equation, Filter, Operand, ParameterSource, Use
from expert.compiler.lowering.clauses.bindings import BindingLowering, Feed
from expert.compiler.lowering.node_map import ValueNodes
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context
from expert.compiler.program.terms import Constant, Variable
from expert.datalog.clauses import (
    Argument,
    BindingBatch,
    Comparison,
    Compute,
    Const,
    Literal,
    Lookup,
    Relation,
    Scan,
)
from expert.datalog.vm.join_kernel import EQUAL, GREATER, LESS
from expert.datalog.vm.storage_kernel import SIZE_SUM, TERM_COUNT, TERM_SUM
from expert.errors import LimitError, RuleError
from expert.operators.base import Array, Bounds, Ref
from expert.operators.scalars import is_open, snap_to_decimal
from expert.values import TEXT

if TYPE_CHECKING:
    from expert.compiler.lowering.clauses.relations import RelationLowering

LONGEST_TEXT = 100_000

_ORDERINGS = {
    "<": LESS,
    "=": EQUAL,
    ">": GREATER,
    "<=": LESS | EQUAL,
    "!=": LESS | GREATER,
    ">=": GREATER | EQUAL,
}
_ANY_ORDERING = LESS | EQUAL | GREATER

ReadNode = Callable[[Ref], Bounds]
Computed = tuple[Array | float, Array | None]


class Bound(IntEnum):
    """The case as it is, or the least or the greatest that each certainty could become with more answers."""

    LOWER = -1
    ACTUAL = 0
    UPPER = 1

    def signed(self, sign: float) -> Bound:
        return self if sign > 0 else Bound(-self)


def arguments(operands: Sequence[Operand]) -> tuple[Argument, ...]:
    return tuple(Const(each.value, each.type) if isinstance(each, Constant) else each for each in operands)


class BodyBuilder:
    """Collects the body of one clause."""

    def __init__(
        self, relations: RelationLowering, bound: Bound, label: str, conditions: Sequence[Condition] = ()
    ) -> None:
        self.relations = relations
        self.bound = bound
        self.label = label
        self.level = relations.program.cutoff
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
            self.body.append(
                Scan(self.relations.of(use.source, bound, use.is_rest), arguments(use.arguments))
            )
        else:
            self.body += [Lookup(*each, negated=use.sign < 0) for each in self.relations.lookups(use, bound)]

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
        """Leaves a comparison of plain values to the kernel, where it can."""
        if not isinstance(term, terms.Compare) or not all(
            isinstance(each, Variable | Constant) for each in term.operands
        ):
            return False
        if (term.operands[0].type is TEXT and term.operator not in ("=", "!=")) or (
            term.operator == "in" and sign < 0
        ):
            return False
        first, *others = arguments(term.operands)  # type: ignore[arg-type]
        for operator, other in zip(
            (">=", "<=") if term.operator == "in" else [term.operator], others, strict=True
        ):
            orderings = _ORDERINGS[operator]
            self.body.append(Comparison(orderings if sign > 0 else _ANY_ORDERING ^ orderings, (first, other)))
        return True

    def _unsettled(self, term: terms.Unsettled, context: Context) -> None:
        computation = _ComputeBuilder(self, context, *term.operands, needs_bounds=True)
        refs = _refs_of(computation.lowering, term.operands)
        computation.add(lambda read, _: (np.where(_is_open(read, refs), 1.0, -1.0), None))

    def _equation(self, equation: Equation) -> None:
        variable, expression = equation.variable, equation.expression
        if isinstance(expression, Variable | Constant):
            self.body.append(Comparison(EQUAL, (variable, *arguments([expression]))))  # type: ignore[arg-type]
            return
        computation, level, bound = (
            _ComputeBuilder(self, equation.context, expression),
            self.level,
            self.bound,
        )
        valued = computation.lowering.value(expression)
        self.is_crisp &= isinstance(expression, terms.BindingAggregate) and not equation.is_test

        def bind(read: ReadNode, batch: BindingBatch) -> Computed:
            value, certainty = read(valued.value)[0], read(valued.certainty)[0]
            if expression.type is TEXT:
                _require_short(value, batch, self.label)
            return np.where((certainty > level) & ~_is_open(read, valued), certainty, -1.0), value

        def lack(read: ReadNode, _: BindingBatch) -> Computed:
            value, certainty, low, high = (read(ref)[0] for ref in valued)
            is_unknown = (certainty <= level) | (low < high) | (np.isnan(value) & equation.is_test)
            return np.where(_is_open(read, valued), float(bound), is_unknown - 1.0), None

        if equation.is_rest:
            computation.add(lack)
        else:
            computation.add(bind, binds=variable)

    def amount(
        self,
        term: terms.Expression,
        context: Context,
        make: Callable[[BindingLowering, ValueNodes], Callable[[ReadNode, BindingBatch], Array]],
    ) -> Hashable:
        """Works out a number from an expression, and returns the real that holds it."""
        computation, into = _ComputeBuilder(self, context, term), object()
        function = make(computation.lowering, computation.lowering.value(term))
        computation.add(lambda read, batch: (1.0, function(read, batch)), into=into, may_fail=True)
        return into

    def guard(self, variable: Operand, find_error: Callable[[Array, BindingBatch], str | None]) -> None:
        """Raises if the function finds fault with the values of a variable in the bindings that hold."""
        label, level = self.label, self.level

        def check(batch: BindingBatch) -> Computed:
            if error := find_error(np.unique(batch.arguments[0][batch.certainty > level]), batch):
                raise RuleError(f"{label} {error}")
            return 1.0, None

        self.body.append(Compute(check, (variable,), may_fail=True))


def _refs_of(lowering: BindingLowering, operands: Sequence[terms.Term]) -> list[Ref]:
    return [
        ref
        for each in operands
        for ref in ([lowering.premise(each)] if isinstance(each, terms.Premise) else lowering.value(each))
    ]


def _is_open(read: ReadNode, refs: Sequence[Ref]) -> np.ndarray:
    moving: np.ndarray = np.logical_or.reduce([is_open(*read(ref)) for ref in set(refs)])
    return moving


def _require_short(codes: Array, batch: BindingBatch, label: str) -> None:
    texts = (batch.codec.decode(TEXT, code) for code in np.unique(codes).tolist())
    if any(len(text) > LONGEST_TEXT for text in texts if isinstance(text, str)):
        raise LimitError(
            f"{label} makes a text of more than {LONGEST_TEXT:,} characters. Give the recursion an end."
        )


class _ComputeBuilder:
    """One `Compute`, with the lookups that bring it the values of its leaves."""

    def __init__(
        self, builder: BodyBuilder, context: Context, *parts: terms.Term, needs_bounds: bool = False
    ) -> None:
        self._builder = builder
        self._relations = relations = builder.relations
        self._context = context
        self._parts = parts
        varies = (builder.bound is not Bound.ACTUAL or needs_bounds) and any(
            map(relations.partials.varies, parts)
        )
        self._bounds = (Bound.LOWER, Bound.UPPER) if varies else (Bound.ACTUAL,)
        self._arguments: list[Argument] = []
        self._reals: list[Hashable] = []
        self.lowering = BindingLowering(relations.program.contexts[0], builder.level)

    def add(
        self,
        finish: Callable[[ReadNode, BindingBatch], Computed],
        binds: Argument = None,
        into: Hashable = None,
        may_fail: bool = False,
    ) -> None:
        lowering, label, with_bounds = self.lowering, self._builder.label, len(self._bounds) > 1
        if self._relations.program.functions and self._builder.bound is Bound.ACTUAL:
            may_fail |= any([lowering.watch_failures(part) for part in self._parts])  # noqa: C419
        feeds = [self._feed(leaf.term) for leaf in lowering.leaves]

        def compute(batch: BindingBatch) -> Computed:
            return finish(lowering.evaluate(batch, feeds, with_bounds, label), batch)

        self._builder.body.append(
            Compute(compute, tuple(self._arguments), tuple(self._reals), binds, into, may_fail)
        )

    def _real(self, relation: Relation, key: tuple[Argument, ...], default: float) -> int:
        self._reals.append(into := object())
        self._builder.body.append(Lookup(relation, key, default, into=into))
        return len(self._reals) - 1

    def _feed(self, term: terms.Term) -> Feed:
        if isinstance(term, Variable | Constant):
            place = len(self._arguments)
            self._arguments += arguments([term])
            return lambda batch: [(batch.arguments[place],) * 2]
        if isinstance(term, terms.BindingAggregate):
            return self._aggregate(term)
        if isinstance(term, terms.Expression):
            return self._parameter(term)
        use = self._relations.safety.use(term, self._context, c.names_in(term, self._context))
        sides = [
            [self._real(*each) for each in self._relations.lookups(use, bound)] for bound in self._bounds
        ]

        def feed(batch: BindingBatch) -> list[Bounds]:
            found = [np.maximum.reduce([batch.reals[place][0] for place in side]) for side in sides]
            return [(found[0], found[-1])]

        return feed

    def _parameter(self, term: terms.Expression) -> Feed:
        """Its row has its certainty, its value and the ends of its range."""
        source, key = ParameterSource(term, self._context), c.instance_of(self._context)
        sides = [self._real(self._relations.of(source, bound), key, math.nan) for bound in self._bounds]
        return lambda batch: [
            (batch.reals[sides[0]][part], batch.reals[sides[-1]][part]) for part in (1, 0, 2, 3)
        ]

    def _aggregate(self, aggregate: terms.BindingAggregate) -> Feed:
        relations, context, level = self._relations, self._context, self._builder.level
        key, bound = c.names_in(aggregate, context), self._bounds[0]
        is_extreme = aggregate.operator in ("min", "max")
        total = self._real(
            relations.aggregates.total(aggregate, context, bound), key, math.nan if is_extreme else 0.0
        )
        doubt = self._real(relations.aggregates.negated_certainty(aggregate, context, bound), key, -1.0)
        change = (
            self._real(relations.aggregates.unsettled(aggregate, context), key, -1.0)
            if len(self._bounds) > 1
            else None
        )

        def feed(batch: BindingBatch) -> list[Bounds]:
            parts, certainty = batch.reals[total], -batch.reals[doubt][0]
            if is_extreme:
                value = parts[0] if aggregate.operator == "max" else -parts[0]
            elif aggregate.operator == "count":
                value = parts[TERM_COUNT]
            else:
                value = snap_to_decimal(parts[TERM_SUM], parts[SIZE_SUM])
                value = value / parts[TERM_COUNT] if aggregate.operator == "avg" else value
            is_known = certainty > level
            value, certainty = np.where(is_known & np.isfinite(value), value, np.nan), certainty * is_known
            values, certainties = (value, value), (certainty, certainty)
            if change is not None:
                moves = batch.reals[change][0] > 0
                values = np.where(moves, -np.inf, value), np.where(moves, np.inf, value)
                certainties = np.where(moves, 0.0, certainty), np.where(moves, 1.0, certainty)
            return [values, certainties, values, values]

        return feed
