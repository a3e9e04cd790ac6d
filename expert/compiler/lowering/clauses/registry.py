"""The state that all the lowering to clauses shares: each relation is declared once, and filled in later."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from enum import IntEnum

from expert.compiler.analysis.conditions import Operand, Source, Use, is_known
from expert.compiler.analysis.rule_bodies import body_of, consequents, terms_of
from expert.compiler.analysis.safety import SafetyAnalysis
from expert.compiler.lowering.clauses.partial_relations import PartialRelations, Projection, Variant, project
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context, Predicate, Program, Rule
from expert.compiler.program.unparse import unparse
from expert.datalog.clauses import Argument, Clause, Const, Relation
from expert.datalog.vm.storage_kernel import MAXIMUM

Clauses = Iterable[Clause]
Lookups = list[tuple[Relation, tuple[Argument, ...], float]]
"""Each is a relation, a key, and the value of a missing row."""


class Bound(IntEnum):
    """The case as it is, or the least or the greatest that each certainty could become with more answers."""

    LOWER = -1
    ACTUAL = 0
    UPPER = 1

    def signed(self, sign: float) -> Bound:
        """Returns the bound to read of an operand with this sign: negation swaps the two."""
        return self if sign > 0 else Bound(-self)


class Registry(ABC):
    """Holds the relations of a program. Clauses refer to other relations through the abstract methods."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.safety = SafetyAnalysis()
        derivations = (each for predicate in program.predicates.values() for each in predicate.derivations)
        self.bodies = {each: body_of(each, program, self.safety) for each in derivations}
        self.partials = PartialRelations(program, self.bodies)
        self.undecided = math.nextafter(-program.cutoff, -1)
        """A certainty above this has not failed."""
        self._relations: dict[Hashable, Relation] = {}
        self._labels: dict[terms.Term, Rule] = {}
        self._waiting: list[tuple[Relation, Callable[[], Clauses]]] = []

    @abstractmethod
    def of(self, source: Source, bound: Bound, is_partial: bool = False) -> Relation:
        """Returns the relation with a source's rows, or its partial relation."""

    @abstractmethod
    def aggregate(self, term: terms.BindingAggregate, context: Context, bound: Bound) -> list[list[Relation]]:
        """Returns the relations of an aggregate. See `aggregate_relations`."""

    def relation(self, key: Hashable, declared: Relation, fill: Callable[[], Clauses]) -> Relation:
        """Returns the relation for a key. If it is new, that is `declared`, and `fill` gives its clauses.

        Relations are filled from a queue, so that a long chain of them needs no deep recursion.
        """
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
        except BaseException:  # Nothing half made may be used.
            for _ in self._waiting:
                self._relations.popitem()
            raise
        finally:
            self._waiting.clear()

    def lookups(self, use: Use, bound: Bound) -> Lookups:
        """Returns the lookups whose greatest value is the certainty of a use with all its arguments bound."""
        source, key = use.source, arguments(use.arguments)
        if isinstance(source, Predicate) and source.ask:
            return [(self.of(source, bound), key, float(bound))]
        found = [(self.of(source, bound), key, -1.0)]
        if (projection := self.partials.projection(source)) is not None:
            found.append((self.of(source, bound, True), project(key, projection), -1.0))
        return found

    def label_of(self, term: terms.Term) -> str:
        """Returns the label of the rule that a term is written in."""
        if not self._labels:
            for consequent in consequents(self.program):
                parts = (part for each in terms_of(consequent) for part in terms.walk(each))
                self._labels |= dict.fromkeys(parts, consequent.rule)
        rule = self._labels.get(term)
        return self.program.label(rule) if rule else f"the query {unparse(term)}"


def arguments(operands: Sequence[Operand]) -> tuple[Argument, ...]:
    return tuple(Const(op.value, op.type) if isinstance(op, terms.Constant) else op for op in operands)


def declare_relation(
    columns: Sequence[Operand], needs: Collection[Operand], merge: int = MAXIMUM
) -> Relation:
    """Returns a relation with no clauses yet, whose reader must bind the columns in `needs`."""
    return Relation(len(columns), merge, frozenset(at for at, each in enumerate(columns) if each in needs))


def heads(
    variants: list[Variant], columns: Sequence[Operand], projection: Projection, invents: bool = False
) -> Iterator[tuple[Variant, tuple[Argument, ...]]]:
    """Yields the variants that make whole rows or, with a projection, the others. Each has its head."""
    for variant in variants:
        is_whole = is_known(columns, variant.known) and not (invents and variant.is_partial)
        if is_whole == (projection is None):
            yield variant, arguments(project(columns, projection))
