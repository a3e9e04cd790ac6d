"""Rewrites views so that one database evaluates many cases at once.

Each relation that depends on what a case gives gains a first column: the number of the case. The other
relations stay as they are, so their rows are derived once for all cases. The rewrite comes after magic sets,
so each case derives what it would derive alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, product

import numpy as np

from expert.datalog.clauses import Clause, Literal, Lookup, Relation, Scan, atoms
from expert.datalog.magic_sets import Call, Columns, MagicRewriter, ViewDefinition, dependencies
from expert.datalog.storage import Codes
from expert.datalog.vm.storage_kernel import GIVEN
from expert.errors import LimitError
from expert.operators.base import Array
from expert.util.forking import short_work
from expert.util.scc import strongly_connected_components

EACH_CASE = Relation(0, GIVEN)
"""A given relation in which each case has one row."""

GivenRows = tuple[Relation, Codes, Array]

_CASE = object()
_MOST_VARIANTS = 64


class CaseRewriter:
    """Makes the view definitions for many cases, from those that `MagicRewriter` makes for one.

    A given relation with an `origin` has only rows of the cases. `extended` has the other given relations for
    which cases have rows, each with whether it also has shared rows. A case's row hides a shared one.
    """

    def __init__(self, rewriter: MagicRewriter, extended: Mapping[Relation, bool]) -> None:
        self._rewriter, self._extended = rewriter, extended
        self._inputs: dict[Relation, frozenset[Relation]] = {}
        self._own: dict[Relation, Relation] = {}
        """For a given relation, the relation with the cases' rows."""
        self._hidden = {each: Relation(each.arity + 1, GIVEN) for each in extended if extended[each]}
        """For a given relation with shared rows too, the keys that each case sets or removes."""
        self._copies: dict[Relation, Relation] = {}
        self._definitions: dict[ViewDefinition, ViewDefinition] = {}
        self._originals: dict[ViewDefinition, ViewDefinition] = {}

    def inputs(self, relation: Relation) -> frozenset[Relation]:
        """Returns the given relations that this one depends on, and for which cases have rows."""
        with short_work():
            reads: dict[Relation, list[Relation]] = {}
            waiting = [relation]
            while waiting:
                if (each := waiting.pop()) not in reads and each not in self._inputs:
                    reads[each] = [other for other in dependencies(each) if other not in self._inputs]
                    waiting += reads[each]
            for members in strongly_connected_components(reads):
                own = (each for each in members if each.origin or each is EACH_CASE or each in self._extended)
                below = (self._inputs.get(other, ()) for each in members for other in dependencies(each))
                self._inputs |= dict.fromkeys(members, frozenset(own).union(*below))
            return self._inputs[relation]

    def for_each_case(self, relation: Relation) -> Relation:
        """Returns the relation, or else a copy of it, as a derived one that has the column of cases."""
        if relation.merge != GIVEN and self.inputs(relation):
            return relation
        head = tuple(range(relation.arity))
        clause = Clause(head, [Scan(EACH_CASE, ()), Scan(relation, head)], "a query", floor=-math.inf)
        copy = Relation(relation.arity, needs=relation.needs, clauses=[clause])
        return self._copies.setdefault(relation, copy)

    def given_rows(self, relation: Relation, keys: Codes, values: Array) -> Iterator[GivenRows]:
        """Yields what to store for the cases' rows of a given relation. Each key starts with its case."""
        yield self._own_relation(relation), keys, values
        if relation in self._hidden:  # The negation of infinity is below the floor of every clause.
            yield self._hidden[relation], keys, np.full(len(keys), math.inf)

    def _own_relation(self, given: Relation) -> Relation:
        return self._own.setdefault(given, Relation(given.arity + 1, GIVEN, parts=given.parts))

    # The interface of `MagicRewriter`

    def get(self, relation: Relation, bound: Columns, factoring: bool) -> ViewDefinition:
        return self._rewritten(self._rewriter.get(relation, bound, factoring))

    def sources(self, definition: ViewDefinition) -> dict[Call, ViewDefinition]:
        sources = self._rewriter.sources(self._originals.get(definition, definition))
        return {call: self._rewritten(each) for call, each in sources.items()}

    def _rewritten(self, definition: ViewDefinition) -> ViewDefinition:
        with short_work():
            if definition not in self._definitions:
                is_shared = not any(self.inputs(relation) for relation, _ in definition.adorned)
                rewritten = definition if is_shared else self._with_cases(definition)
                self._originals[rewritten], self._definitions[definition] = definition, rewritten
            return self._definitions[definition]

    def _with_cases(self, old: ViewDefinition) -> ViewDefinition:
        new = ViewDefinition(old.is_bound, old.factoring, is_per_case=True, imports=list(old.imports))
        wider: dict[Relation, Relation] = {}
        hidden: dict[Relation, Relation] = {}

        def imported(given: Relation) -> Relation:
            new.adorned[call := (given, frozenset[int]())] = given, None
            new.imports.append(call)
            return given

        cases = Scan(imported(self._own_relation(EACH_CASE)), (_CASE,))
        for (relation, bound), (copy, magic) in old.adorned.items():
            new.adorned[relation, bound] = copy, magic
            if not self.inputs(relation):
                continue
            if relation.merge == GIVEN:
                wider[copy] = imported(self._own_relation(relation))
                if relation in self._hidden:
                    hidden[copy] = imported(self._hidden[relation])
                continue
            for each in filter(None, (copy, magic)):
                wider[each] = replace(each, arity=each.arity + 1, clauses=[])
            new.adorned[relation, bound] = wider[copy], magic and wider[magic]
        for copy, demands in old.magic_clauses.items():
            for clause in copy.clauses:
                wider[copy].clauses += _variants(clause, True, cases, wider, hidden)
            new.magic_clauses[wider[copy]] = [
                (wider.get(magic, magic), each)
                for magic, clause in demands
                for each in _variants(clause, magic in wider, cases, wider, hidden)
            ]
        new.strata = [[wider[each] for each in stratum] for stratum in old.strata]
        return new


def _variants(
    clause: Clause,
    is_head_per_case: bool,
    cases: Scan,
    wider: Mapping[Relation, Relation],
    hidden: Mapping[Relation, Relation],
) -> Iterator[Clause]:
    """Yields clauses that between them have each of the clause's bindings once, for each case.

    An atom on a relation with both kinds of rows reads the case's rows in one variant, and the shared rows in
    another. So no shared row is copied.
    """

    def choices(literal: Literal) -> list[list[Literal]]:
        if not isinstance(literal, Scan | Lookup) or literal.relation not in wider:
            return [[literal]]
        own = replace(literal, relation=wider[literal.relation], arguments=(_CASE, *literal.arguments))
        if not (keys := hidden.get(literal.relation)):
            return [[own]]
        is_own: list[Literal] = [Scan(keys, own.arguments)] if isinstance(own, Lookup) else []
        return [[*is_own, own], [literal, Lookup(keys, own.arguments, negated=True)]]

    if 2 ** sum(each.relation in hidden for each in atoms(clause)) > _MOST_VARIANTS:
        raise LimitError(f"{clause.label} reads too many predicates to be run on many cases at once.")
    head = (_CASE, *clause.head) if is_head_per_case else clause.head
    for chosen in product(*map(choices, clause.body)):
        body = list(chain.from_iterable(chosen))
        binds_case = any(isinstance(each, Scan) and _CASE in each.arguments for each in body)
        yield replace(clause, head=head, body=body if binds_case else [*body, cases])
