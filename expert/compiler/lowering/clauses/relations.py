"""Gives the relation for each source of rows, and makes it when it is first needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable
from functools import partial

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import ParameterSource, Subquery
from expert.compiler.analysis.rule_bodies import body_of, consequents, terms_of
from expert.compiler.analysis.safety import SafetyAnalysis
from expert.compiler.lowering.clauses.aggregates import AggregateLowering
from expert.compiler.lowering.clauses.declare_relation import Clauses, declare_relation, heads
from expert.compiler.lowering.clauses.literals import BodyBuilder, Bound, arguments
from expert.compiler.lowering.clauses.partial_relations import PartialRelations
from expert.compiler.lowering.clauses.predicates import PredicateLowering
from expert.compiler.lowering.clauses.query_terms import QueryTerms
from expert.compiler.lowering.clauses.rules import ConsequentLowering
from expert.compiler.program import terms
from expert.compiler.program.declarations import Attribute, Context, Predicate, Program, Rule
from expert.compiler.program.unparse import unparse
from expert.datalog.clauses import Argument, Clause, Relation
from expert.datalog.magic_sets import dependencies
from expert.datalog.vm.storage_kernel import GIVEN
from expert.util.forking import SHORT_WORK


class RelationLowering:
    """`denied` are the predicates that have been given a fact with a negative certainty.

    `assumed` has the facts that take the place of whatever the rules make of them.
    """

    def __init__(
        self,
        program: Program,
        given: dict[Predicate, Relation],
        denied: Collection[Predicate],
        assumed: dict[Predicate, Relation],
    ) -> None:
        self.program = program
        self.given = given
        self.assumed = assumed
        self.safety = SafetyAnalysis()
        self.lock = SHORT_WORK
        derivations = [each for predicate in given for each in predicate.derivations]
        self.bodies = {each: body_of(each, program, self.safety) for each in derivations}
        self.partials = PartialRelations(program, self.bodies)
        self.undecided = math.nextafter(-program.cutoff, -1)
        """A certainty above this has not failed."""
        self.query_terms = QueryTerms(self.lock)
        self.consequents = ConsequentLowering(self)
        self.predicates = PredicateLowering(self, denied)
        self.aggregates = AggregateLowering(self)
        self._relations: dict[Hashable, Relation] = {}
        self._parameters: dict[Relation, list[Relation]] = {}
        self._labels: dict[terms.Term, Rule] = {}
        self._waiting: list[tuple[Relation, Callable[[], Clauses]]] = []

    def relation(self, key: Hashable, declared: Relation, fill: Callable[[], Clauses]) -> Relation:
        """Relations are filled in one after another, so that no chain of them is too long."""
        with self.lock:
            if key not in self._relations:
                self._relations[key] = declared
                self._waiting.append((declared, fill))
                if len(self._waiting) == 1:
                    self._fill()
            return self._relations[key]

    def _fill(self) -> None:
        try:
            for relation, clauses in self._waiting:
                relation.clauses += clauses()
        except BaseException:  # After Ctrl-C, say, nothing half made may be used.
            for _ in self._waiting:
                self._relations.popitem()
            raise
        finally:
            self._waiting.clear()

    def of(self, source: c.Source, bound: Bound, is_rest: bool = False) -> Relation:
        with self.lock:
            bound = bound if self.partials.source_varies(source) else Bound.ACTUAL
            projection, key = self.partials.projection(source) if is_rest else None, (source, bound, is_rest)
            if isinstance(source, ParameterSource):
                return self._parameter_relation(source, bound, projection)
            if isinstance(source, c.NonRecursivePart):
                return self.predicates.side(source.predicate, bound, 1)
            if isinstance(source, Subquery):
                declared = declare_relation(source.columns, source.needs, projection)
                return self.relation(
                    key, declared, partial(self._subquery_clauses, source, bound, projection)
                )
            return self.predicates.of(source, bound, is_rest)

    def _parameter_relation(
        self, source: ParameterSource, bound: Bound, projection: tuple[int, ...] | None
    ) -> Relation:
        subject, arity = source.subject, len(c.instance_of(source.context))
        if isinstance(subject, Context):
            arity = len(c.instance_of(subject.parent)) + 1
        arity = arity + isinstance(subject, Attribute) if projection is None else len(projection)
        declared = Relation(
            arity, GIVEN, parts=4 if isinstance(subject, terms.Expression) else 1, is_selective=True
        )
        declared.origin = source, bound, projection is not None
        return self.relation(declared.origin, declared, lambda: iter(()))

    def parameters_of(self, relation: Relation) -> list[Relation]:
        """The relations of parameters that it rests on."""
        if (found := self._parameters.get(relation)) is None:
            reached, waiting = {relation: None}, [relation]
            while waiting:
                fresh = dict.fromkeys(each for each in dependencies(waiting.pop()) if each not in reached)
                reached |= fresh
                waiting += fresh
            found = self._parameters[relation] = [each for each in reached if each.origin]
        return found

    def use(self, premise: terms.Premise, context: Context, given: c.Known) -> c.Use:
        return self.query_terms.memo(
            premise, (context, given), lambda: self.safety.use(premise, context, given)
        )

    def lookups(self, use: c.Use, bound: Bound) -> list[tuple[Relation, tuple[Argument, ...], float]]:
        """The source's certainty is the greatest of these: each is a relation, a key and the value of a
        missing row.
        """

        def make() -> list[tuple[Relation, tuple[Argument, ...], float]]:
            source, own = use.source, arguments(use.arguments)
            if isinstance(source, Predicate) and source.ask:
                return [(self.of(source, bound), own, float(bound))]
            found = [(self.of(source, bound), own, -1.0)]
            if (projection := self.partials.projection(source)) is not None:
                found.append(
                    (self.of(source, bound, True), tuple(own[column] for column in projection), -1.0)
                )
            return found

        return self.query_terms.memo(use, bound, make)

    def label_of(self, term: terms.Term) -> str:
        """The rule that a term is written in."""
        if not self._labels:
            for consequent in consequents(self.program):
                parts = (part for each in terms_of(consequent) for part in terms.walk(each))
                self._labels |= dict.fromkeys(parts, consequent.rule)
        rule = self._labels.get(term)
        return self.program.label(rule) if rule else f"the query {unparse(term)}"

    def _subquery_clauses(
        self, subquery: Subquery, bound: Bound, projection: tuple[int, ...] | None
    ) -> Clauses:
        label = self.label_of(subquery.term)
        for branch in subquery.branches:
            for variant, head in heads(
                self.partials.variants(branch, subquery.needs), subquery.columns, projection
            ):
                yield Clause(head, BodyBuilder(self, bound, label, variant.conditions).body, label)
