"""Gives the relation for each source of rows, and makes it when it is first needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable
from functools import partial

from expert.compiler import terms
from expert.compiler.program import Attribute, Context, Predicate, Program, Rule
from expert.compiler.relational import conditions as c
from expert.compiler.relational.binder import Binder
from expert.compiler.relational.bodies import body_of, outcomes, terms_of
from expert.compiler.relational.conditions import Group, Input
from expert.compiler.relational.derivations import PredicateLowering
from expert.compiler.relational.literals import Literals, World, arguments
from expert.compiler.relational.openness import Openness
from expert.compiler.relational.outcomes import OutcomeLowering
from expert.compiler.relational.probes import Probes
from expert.compiler.relational.shells import Clauses, heads, shell_for
from expert.compiler.relational.tallies import TallyLowering
from expert.compiler.wording import word
from expert.forking import SHORT_WORK
from expert.relations.clauses import Argument, Clause, Relation
from expert.relations.demand import reads_of
from expert.relations.table_kernel import GIVEN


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
        self.binder = Binder()
        self.lock = SHORT_WORK
        derivations = [each for predicate in given for each in predicate.derivations]
        self.bodies = {each: body_of(each, program, self.binder) for each in derivations}
        self.openness = Openness(program, self.bodies)
        self.undecided = math.nextafter(-program.level, -1)
        """A certainty above this has not failed."""
        self.probes = Probes(self.lock)
        self.outcomes = OutcomeLowering(self)
        self.predicates = PredicateLowering(self, denied)
        self.tallies = TallyLowering(self)
        self._relations: dict[Hashable, Relation] = {}
        self._parameters: dict[Relation, list[Relation]] = {}
        self._labels: dict[terms.Term, Rule] = {}
        self._waiting: list[tuple[Relation, Callable[[], Clauses]]] = []

    def relation(self, key: Hashable, shell: Relation, fill: Callable[[], Clauses]) -> Relation:
        """Relations are filled in one after another, so that no chain of them is too long."""
        with self.lock:
            if key not in self._relations:
                self._relations[key] = shell
                self._waiting.append((shell, fill))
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

    def of(self, source: c.Source, world: World, is_rest: bool = False) -> Relation:
        with self.lock:
            world = world if self.openness.source_varies(source) else World.NOW
            firm, key = self.openness.firm(source) if is_rest else None, (source, world, is_rest)
            if isinstance(source, Input):
                return self._input(source, world, firm)
            if isinstance(source, c.Direct):
                return self.predicates.side(source.predicate, world, 1)
            if isinstance(source, Group):
                shell = shell_for(source.columns, source.needs, firm)
                return self.relation(key, shell, partial(self._group, source, world, firm))
            return self.predicates.of(source, world, is_rest)

    def _input(self, source: Input, world: World, firm: tuple[int, ...] | None) -> Relation:
        subject, arity = source.subject, len(c.instance_of(source.context))
        if isinstance(subject, Context):
            arity = len(c.instance_of(subject.parent)) + 1
        arity = arity + isinstance(subject, Attribute) if firm is None else len(firm)
        shell = Relation(
            arity, GIVEN, parts=4 if isinstance(subject, terms.Expression) else 1, is_selective=True
        )
        shell.origin = source, world, firm is not None
        return self.relation(shell.origin, shell, lambda: iter(()))

    def parameters_of(self, relation: Relation) -> list[Relation]:
        """The relations of parameters that it rests on."""
        if (found := self._parameters.get(relation)) is None:
            reached, waiting = {relation: None}, [relation]
            while waiting:
                fresh = dict.fromkeys(each for each in reads_of(waiting.pop()) if each not in reached)
                reached |= fresh
                waiting += fresh
            found = self._parameters[relation] = [each for each in reached if each.origin]
        return found

    def use(self, premise: terms.Premise, context: Context, given: c.Known) -> c.Use:
        return self.probes.memo(premise, (context, given), lambda: self.binder.use(premise, context, given))

    def lookups(self, use: c.Use, world: World) -> list[tuple[Relation, tuple[Argument, ...], float]]:
        """The source's certainty is the greatest of these: each is a relation, a key and the value of a
        missing row.
        """

        def make() -> list[tuple[Relation, tuple[Argument, ...], float]]:
            source, own = use.source, arguments(use.arguments)
            if isinstance(source, Predicate) and source.ask:
                return [(self.of(source, world), own, float(world))]
            found = [(self.of(source, world), own, -1.0)]
            if (firm := self.openness.firm(source)) is not None:
                found.append((self.of(source, world, True), tuple(own[column] for column in firm), -1.0))
            return found

        return self.probes.memo(use, world, make)

    def label_of(self, term: terms.Term) -> str:
        """The rule that a term is written in."""
        if not self._labels:
            for outcome in outcomes(self.program):
                parts = (part for each in terms_of(outcome) for part in terms.walk(each))
                self._labels |= dict.fromkeys(parts, outcome.rule)
        rule = self._labels.get(term)
        return self.program.label(rule) if rule else f"the query {word(term)}"

    def _group(self, group: Group, world: World, firm: tuple[int, ...] | None) -> Clauses:
        label = self.label_of(group.term)
        for branch in group.branches:
            for variant, head in heads(self.openness.variants(branch, group.needs), group.columns, firm):
                yield Clause(head, Literals(self, world, label, variant.conditions).body, label)
