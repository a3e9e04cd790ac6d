"""Lowers a predicate: joins its facts and the evidence of its rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from expert.compiler.lowering.clauses.declare_relation import Clauses, declare_predicate
from expert.compiler.lowering.clauses.literals import Bound, Computed
from expert.compiler.program.declarations import Derivation, Predicate
from expert.datalog.clauses import BindingBatch, Clause, Compute, Literal, Lookup, Relation, Scan
from expert.datalog.vm.join_kernel import EMIT_CERTAINTY, EMIT_LOG
from expert.datalog.vm.storage_kernel import CF_SUM, LOG_SUM
from expert.operators.base import Array
from expert.operators.certainty import combine_log_doubts

if TYPE_CHECKING:
    from expert.compiler.lowering.clauses.relations import RelationLowering


class PredicateLowering:
    def __init__(self, lowering: RelationLowering, denied: Collection[Predicate]) -> None:
        self.lowering = lowering
        self.program = lowering.program
        self._two_sided = {*denied, *(each.predicate for each in lowering.bodies if each.cf < 0)}
        self.may_contradict = [each for each in lowering.given if self.is_two_sided(each)]

    def of(self, predicate: Predicate, bound: Bound, is_rest: bool) -> Relation:
        lowering, key = self.lowering, (predicate, bound, is_rest)
        if predicate.ask and is_rest:
            anything = (
                [] if bound is Bound.LOWER else [Clause((), [], predicate.name, 0, factor=float(bound))]
            )
            return lowering.relation(key, Relation(0), lambda: iter(anything))
        if not predicate.derivations:
            return lowering.given[predicate]
        if predicate.ask:
            return lowering.relation(
                key, declare_predicate(predicate), partial(self._asked_clauses, predicate, bound)
            )
        if predicate in lowering.assumed and not is_rest:
            return lowering.relation(
                key, declare_predicate(predicate), partial(self._assumed_clauses, predicate, bound)
            )
        return self._concluded(predicate, bound, lowering.partials.projection(predicate) if is_rest else None)

    def _assumed_clauses(self, predicate: Predicate, bound: Bound) -> Clauses:
        own, label = tuple(predicate.parameters), self.program.label(predicate.derivations[0].rule)
        yield Clause(own, [Scan(self.lowering.assumed[predicate], own)], label)
        concluded = Scan(self._concluded(predicate, bound, None), own)
        yield Clause(own, [concluded, *self._unless_assumed(predicate)], label)

    def _unless_assumed(self, predicate: Predicate) -> list[Literal]:
        if not (assumed := self.lowering.assumed.get(predicate)):
            return []
        found = Lookup(assumed, tuple(predicate.parameters), math.nan, into="assumed")
        return [found, Compute(_only_missing, (), ("assumed",))]

    def _rule_clauses(
        self, derivation: Derivation, bound: Bound, projection: tuple[int, ...] | None, offer: int = 0
    ) -> Clauses:
        return self.lowering.consequents.clauses(
            derivation, self.lowering.bodies[derivation], bound, projection, offer
        )

    def _concluded(self, predicate: Predicate, bound: Bound, projection: tuple[int, ...] | None) -> Relation:
        """What the rules make of a predicate.

        Unless it is asked, its given facts are among their evidence.
        """
        if projection is not None:
            declared = replace(declare_predicate(predicate), arity=len(projection))
            return self.lowering.relation(
                (predicate, bound, projection),
                declared,
                partial(self._partial_clauses, predicate, bound, projection),
            )
        if self.is_two_sided(predicate):
            return self.lowering.relation(
                (predicate, bound, "weighed"),
                declare_predicate(predicate),
                partial(self._two_sided_clauses, predicate, bound),
            )
        return self._support(predicate, bound)

    def is_two_sided(self, predicate: Predicate) -> bool:
        return predicate in self._two_sided and not predicate.ask and bool(predicate.derivations)

    def _partial_clauses(self, predicate: Predicate, bound: Bound, projection: tuple[int, ...]) -> Clauses:
        for each in predicate.derivations:
            yield from self._rule_clauses(each, bound, projection)

    def side(self, predicate: Predicate, bound: Bound, sign: int) -> Relation:
        """The evidence on one side from what is off any cycle.

        With two sides it is kept as -log of the doubt.
        """
        is_logged = self.is_two_sided(predicate)

        def clauses() -> Clauses:
            own, label = tuple(predicate.parameters), f"the facts of {predicate.name}"
            offer = EMIT_LOG if is_logged else 0
            scan = Scan(self.lowering.given[predicate], own)
            if sign < 0:
                yield Clause(
                    own,
                    [replace(scan, into=(cf := object())), Compute(_only_negative, (), (cf,))],
                    label,
                    offer | EMIT_CERTAINTY,
                )
            elif not predicate.ask:
                yield Clause(own, [scan], label, offer | EMIT_CERTAINTY, math.nextafter(0, -1))
            for each in predicate.derivations:
                if not each.on_cycle and (each.cf < 0) == (sign < 0):
                    yield from self._rule_clauses(each, bound, None, offer)

        declared = replace(declare_predicate(predicate), kind=LOG_SUM if is_logged else CF_SUM)
        return self.lowering.relation((predicate, bound, "side", sign), declared, clauses)

    def _support(self, predicate: Predicate, bound: Bound) -> Relation:
        """The certainty that the positive evidence alone would give."""
        is_logged = self.is_two_sided(predicate)
        if not is_logged and not any(each.on_cycle for each in predicate.derivations):
            return self.side(predicate, bound, 1)

        def clauses() -> Clauses:
            own, label = tuple(predicate.parameters), self.program.label(predicate.derivations[0].rule)
            scan = Scan(self.side(predicate, bound, 1), own)
            logged = [replace(scan, into=(doubt := object())), Compute(_weigh, (), (doubt,))]
            yield Clause(own, logged if is_logged else [scan], label)  # type: ignore[arg-type]
            for each in predicate.derivations:
                if each.on_cycle:
                    yield from self._rule_clauses(each, bound, None)

        return self.lowering.relation((predicate, bound, "support"), declare_predicate(predicate), clauses)

    def _sides(
        self, predicate: Predicate, bound: Bound, against: Bound
    ) -> tuple[Relation, Relation, Callable[[BindingBatch], Computed]]:
        if any(each.on_cycle for each in predicate.derivations):
            return self._support(predicate, bound), self.side(predicate, against, -1), _weigh_support
        return self.side(predicate, bound, 1), self.side(predicate, against, -1), _weigh

    def _two_sided_clauses(self, predicate: Predicate, bound: Bound) -> Clauses:
        own, label = tuple(predicate.parameters), self.program.label(predicate.derivations[0].rule)
        support, against, weigh = self._sides(predicate, bound, bound.signed(-1))
        rest: list[Literal] = [
            Lookup(against, own, 0.0, into="against"),
            Compute(weigh, (), ("for", "against")),
        ]
        if bound is Bound.LOWER and (projection := self.lowering.partials.projection(predicate)) is not None:
            rest.append(
                Lookup(
                    self._unlisted_denials(predicate, projection),
                    tuple(own[column] for column in projection),
                    negated=True,
                )
            )
        yield Clause(own, [Scan(support, own, "for"), *rest], label)
        denied = Scan(self.side(predicate, bound, -1), own, "denied")
        yield Clause(own, [denied, Lookup(support, own, 0.0, into="for"), *rest], label)

    def _unlisted_denials(self, predicate: Predicate, projection: tuple[int, ...]) -> Relation:
        def clauses() -> Clauses:
            for each in predicate.derivations:
                for clause in self._rule_clauses(each, Bound.UPPER, projection) if each.cf < 0 else ():
                    yield replace(clause, floor=clause.level)

        return self.lowering.relation((predicate, "denials"), Relation(len(projection)), clauses)

    def contradictions(self, predicate: Predicate, bound: Bound) -> Relation:
        """The facts with certain evidence on both sides."""
        bound = bound if self.lowering.partials.source_varies(predicate) else Bound.ACTUAL

        def clauses() -> Clauses:
            own, (support, against, weigh) = tuple(predicate.parameters), self._sides(predicate, bound, bound)
            certain = 1.0 if weigh is _weigh_support else math.inf

            def contradicts(batch: BindingBatch) -> Computed:
                return np.where((batch.reals[0][0] == certain) & np.isinf(batch.reals[1][0]), 1.0, -1.0), None

            body: list[Literal] = [
                Scan(against, own, "against"),
                Scan(support, own, "for"),
                Compute(contradicts, (), ("for", "against")),
                *self._unless_assumed(predicate),
            ]
            yield Clause(own, body, self.program.label(predicate.derivations[0].rule))

        return self.lowering.relation(
            (predicate, bound, "clashes"), Relation(len(predicate.signature)), clauses
        )

    def _asked_clauses(self, predicate: Predicate, bound: Bound) -> Clauses:
        """An answer wins. Without one the rules count, and a fact that could still be asked has no row."""
        own, label = tuple(predicate.parameters), self.program.label(predicate.derivations[0].rule)
        given, level = self.lowering.given[predicate], self.program.cutoff
        yield Clause(own, [Scan(given, own)], label, floor=-math.inf)

        def unless_answered(batch: BindingBatch) -> Computed:
            answer, is_known = batch.reals[0][0], batch.reals[-1][0] > level if bound else True
            return np.where((answer == 0) | (np.isnan(answer) & is_known), 1.0, -1.0), None

        body: list[Literal] = [
            Scan(self._support(predicate, bound), own),
            Lookup(given, own, math.nan, into="answer"),
        ]
        reals: tuple[str, ...] = ("answer",)
        if bound is not Bound.ACTUAL:
            body.append(Lookup(self._support(predicate, Bound.LOWER), own, into="least"))
            reals += ("least",)
        yield Clause(own, [*body, Compute(unless_answered, (), reals)], label)


def _only_negative(batch: BindingBatch) -> Computed:
    return np.where(batch.reals[0][0] < 0, -batch.reals[0][0], -1.0), None


def _only_missing(batch: BindingBatch) -> Computed:
    return np.where(np.isnan(batch.reals[0][0]), 1.0, -1.0), None


def _weigh(batch: BindingBatch) -> Computed:
    sides = [each[0] for each in batch.reals]
    return _balanced(sides[0], sides[1] if len(sides) > 1 else np.zeros_like(sides[0])), None


def _weigh_support(batch: BindingBatch) -> Computed:
    """Rounding must not raise the certainty, or it would creep up round a cycle."""
    support, against = batch.reals[0][0], batch.reals[1][0]
    return np.where(against > 0, np.minimum(_balanced(-np.log1p(-support), against), support), support), None


def _balanced(support: Array, against: Array) -> Array:
    return combine_log_doubts(-np.array([support, against], float))
