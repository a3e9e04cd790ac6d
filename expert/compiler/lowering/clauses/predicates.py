"""Lowers a predicate to relations that combine its given facts with the evidence of its rules."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from expert.compiler.lowering.clauses.literals import Computed
from expert.compiler.lowering.clauses.partial_relations import Projection, project
from expert.compiler.lowering.clauses.registry import Bound, Clauses, Registry
from expert.compiler.lowering.clauses.rules import rule_clauses
from expert.compiler.program.declarations import Derivation, Predicate
from expert.datalog.clauses import BindingBatch, Clause, Compute, Literal, Lookup, Relation, Scan
from expert.datalog.vm.join_kernel import EMIT_CERTAINTY, EMIT_LOG
from expert.datalog.vm.storage_kernel import CF_SUM, LOG_SUM, MAXIMUM
from expert.operators.base import Array
from expert.operators.certainty import combine_log_doubts


class PredicateLowering:
    """Makes the relations of predicates. A *two-sided* one may have evidence both for a fact and against."""

    def __init__(
        self,
        registry: Registry,
        given: Mapping[Predicate, Relation],
        denied: Collection[Predicate],
        assumed: Mapping[Predicate, Relation],
    ) -> None:
        self._registry, self._given, self._assumed = registry, given, assumed
        self._two_sided = {*denied, *(each.predicate for each in registry.bodies if each.cf < 0)}
        self.may_contradict = [each for each in given if self.is_two_sided(each)]

    def is_two_sided(self, predicate: Predicate) -> bool:
        return predicate in self._two_sided and not predicate.ask and bool(predicate.derivations)

    def of(self, predicate: Predicate, bound: Bound, is_partial: bool) -> Relation:
        """Returns the relation with a predicate's facts, or its partial relation."""
        if predicate.ask and is_partial:
            anything = (
                [] if bound is Bound.LOWER else [Clause((), [], predicate.name, 0, factor=float(bound))]
            )
            return self._registry.relation((predicate, bound, "unasked"), Relation(0), lambda: anything)
        if not predicate.derivations:
            return self._given[predicate]
        if predicate.ask:
            return self._relation(predicate, (bound, "asked"), lambda: self._asked_clauses(predicate, bound))
        if is_partial and (projection := self._registry.partials.projection(predicate)) is not None:
            rules = (self._rule_clauses(each, bound, projection) for each in predicate.derivations)
            declared = Relation(len(projection), is_predicate=True)
            return self._registry.relation((predicate, bound, "partial"), declared, lambda: chain(*rules))
        if predicate in self._assumed:
            return self._relation(predicate, (bound, "assumed"), lambda: self._overruled(predicate, bound))
        return self._concluded(predicate, bound)

    def _relation(
        self, predicate: Predicate, role: Hashable, fill: Callable[[], Clauses], merge: int = MAXIMUM
    ) -> Relation:
        declared = Relation(len(predicate.signature), merge, is_predicate=True)
        return self._registry.relation((predicate, role), declared, fill)

    def _head(self, predicate: Predicate) -> tuple[tuple[Hashable, ...], str]:
        """Returns the head and the label for a clause that combines the predicate's own relations."""
        return tuple(predicate.parameters), self._registry.program.label(predicate.derivations[0].rule)

    def _rule_clauses(self, rule: Derivation, bound: Bound, projection: Projection, emit: int = 0) -> Clauses:
        return rule_clauses(self._registry, rule, self._registry.bodies[rule], bound, projection, emit)

    def _overruled(self, predicate: Predicate, bound: Bound) -> Clauses:
        """Yields the clauses by which an assumed fact takes the place of what the rules conclude."""
        head, label = self._head(predicate)
        yield Clause(head, [Scan(self._assumed[predicate], head)], label)
        concluded = Scan(self._concluded(predicate, bound), head)
        yield Clause(head, [concluded, *self._unless_assumed(predicate)], label)

    def _unless_assumed(self, predicate: Predicate) -> list[Literal]:
        if not (assumed := self._assumed.get(predicate)):
            return []
        found = Lookup(assumed, tuple(predicate.parameters), math.nan, into="assumed")
        return [found, Compute(_only_missing, (), ("assumed",))]

    def _concluded(self, predicate: Predicate, bound: Bound) -> Relation:
        """Returns the relation of all the evidence combined, that of the given facts included."""
        if not self.is_two_sided(predicate):
            return self._support(predicate, bound)
        return self._relation(predicate, (bound, "weighed"), lambda: self._weighed(predicate, bound))

    def side(self, predicate: Predicate, bound: Bound, sign: int) -> Relation:
        """Returns the non-recursive evidence of one sign. With two sides it is kept as `-log(1 - cf)`."""
        emit, merge = (EMIT_LOG, LOG_SUM) if self.is_two_sided(predicate) else (0, CF_SUM)

        def clauses() -> Clauses:
            head, label = tuple(predicate.parameters), f"the facts of {predicate.name}"
            given = self._given[predicate]
            if sign < 0:
                negative = Compute(_only_negative, (), ("cf",))
                yield Clause(head, [Scan(given, head, "cf"), negative], label, emit | EMIT_CERTAINTY)
            elif not predicate.ask:
                yield Clause(head, [Scan(given, head)], label, emit | EMIT_CERTAINTY, math.nextafter(0, -1))
            for each in predicate.derivations:
                if not each.on_cycle and (each.cf < 0) == (sign < 0):
                    yield from self._rule_clauses(each, bound, None, emit)

        return self._relation(predicate, (bound, "side", sign), clauses, merge)

    def _support(self, predicate: Predicate, bound: Bound) -> Relation:
        """Returns the relation of the certainty that the positive evidence alone would give."""
        is_logged = self.is_two_sided(predicate)
        if not is_logged and not any(each.on_cycle for each in predicate.derivations):
            return self.side(predicate, bound, 1)

        def clauses() -> Clauses:
            (head, label), side = self._head(predicate), self.side(predicate, bound, 1)
            logged: list[Literal] = [Scan(side, head, "for"), Compute(_weigh, (), ("for",))]
            yield Clause(head, logged if is_logged else [Scan(side, head)], label)
            for each in predicate.derivations:
                if each.on_cycle:
                    yield from self._rule_clauses(each, bound, None)

        return self._relation(predicate, (bound, "support"), clauses)

    def _sides(
        self, predicate: Predicate, bound: Bound, against: Bound
    ) -> tuple[Relation, Relation, Callable[[BindingBatch], Computed]]:
        """Returns the evidence for, the evidence against, and the function that combines the two."""
        if any(each.on_cycle for each in predicate.derivations):
            return self._support(predicate, bound), self.side(predicate, against, -1), _weigh_support
        return self.side(predicate, bound, 1), self.side(predicate, against, -1), _weigh

    def _weighed(self, predicate: Predicate, bound: Bound) -> Clauses:
        """Yields the clauses that combine the two sides, for a fact that has evidence on either."""
        head, label = self._head(predicate)
        support, against, weigh = self._sides(predicate, bound, bound.signed(-1))
        rest: list[Literal] = [Lookup(against, head, 0.0, into="against")]
        rest.append(Compute(weigh, (), ("for", "against")))
        if bound is Bound.LOWER and (projection := self._registry.partials.projection(predicate)) is not None:
            denials = self._partial_denials(predicate, projection)
            rest.append(Lookup(denials, project(head, projection), negated=True))
        yield Clause(head, [Scan(support, head, "for"), *rest], label)
        denied = Scan(self.side(predicate, bound, -1), head, "denied")
        yield Clause(head, [denied, Lookup(support, head, 0.0, into="for"), *rest], label)

    def _partial_denials(self, predicate: Predicate, projection: tuple[int, ...]) -> Relation:
        """Returns the relation of where a rule could come to deny facts that cannot be listed yet."""

        def clauses() -> Clauses:
            for each in predicate.derivations:
                for clause in self._rule_clauses(each, Bound.UPPER, projection) if each.cf < 0 else ():
                    yield replace(clause, floor=clause.threshold)

        return self._registry.relation((predicate, "denials"), Relation(len(projection)), clauses)

    def contradictions(self, predicate: Predicate, bound: Bound) -> Relation:
        """Returns the relation of the facts with certain evidence on both sides."""
        bound = bound if self._registry.partials.source_varies(predicate) else Bound.ACTUAL
        head, label = self._head(predicate)

        def clauses() -> Clauses:
            support, against, weigh = self._sides(predicate, bound, bound)
            certain = 1.0 if weigh is _weigh_support else math.inf

            def contradicts(batch: BindingBatch) -> Computed:
                return np.where((batch.reals[0][0] == certain) & np.isinf(batch.reals[1][0]), 1.0, -1.0), None

            sides = Scan(against, head, "against"), Scan(support, head, "for")
            test = Compute(contradicts, (), ("for", "against"))
            yield Clause(head, [*sides, test, *self._unless_assumed(predicate)], label)

        return self._registry.relation((predicate, bound, "contradictions"), Relation(len(head)), clauses)

    def _asked_clauses(self, predicate: Predicate, bound: Bound) -> Clauses:
        """Yields the clauses by which an answer wins over the rules. A fact yet to be asked has no row."""
        head, label = self._head(predicate)
        given, cutoff = self._given[predicate], self._registry.program.cutoff
        yield Clause(head, [Scan(given, head)], label, floor=-math.inf)

        def unless_answered(batch: BindingBatch) -> Computed:
            answer, is_known = batch.reals[0][0], batch.reals[-1][0] > cutoff if bound else True
            return np.where((answer == 0) | (np.isnan(answer) & is_known), 1.0, -1.0), None

        body: list[Literal] = [Scan(self._support(predicate, bound), head)]
        body.append(Lookup(given, head, math.nan, into="answer"))
        if bound:
            body.append(Lookup(self._support(predicate, Bound.LOWER), head, into="least"))
        body.append(Compute(unless_answered, (), ("answer", "least") if bound else ("answer",)))
        yield Clause(head, body, label)


def _only_negative(batch: BindingBatch) -> Computed:
    return np.where(batch.reals[0][0] < 0, -batch.reals[0][0], -1.0), None


def _only_missing(batch: BindingBatch) -> Computed:
    return np.where(np.isnan(batch.reals[0][0]), 1.0, -1.0), None


def _weigh(batch: BindingBatch) -> Computed:
    sides = [each[0] for each in batch.reals]
    return _balanced(sides[0], sides[1] if len(sides) > 1 else np.zeros_like(sides[0])), None


def _weigh_support(batch: BindingBatch) -> Computed:
    """Combines a certainty with the evidence against. It never rounds up, or a cycle would creep."""
    support, against = batch.reals[0][0], batch.reals[1][0]
    return np.where(against > 0, np.minimum(_balanced(-np.log1p(-support), against), support), support), None


def _balanced(support: Array, against: Array) -> Array:
    return combine_log_doubts(-np.array([support, against], float))
