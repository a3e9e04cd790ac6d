"""Rewrites views so that one database evaluates many cases at once.

Each relation that depends on what a case gives gets an *own* relation, whose first column is the number of
the case. The other relations stay as they are, so their rows are derived once for all cases. The rewrite
comes after magic sets, so each case derives what it would derive alone.

Where cases only add to or change some *shared* rows, those are not copied. Such a relation is an *overlay*:
a further relation lists the *replaced* keys, whose shared rows do not hold for a case.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from expert.datalog.case_clauses import LISTED, CaseClauses
from expert.datalog.clauses import Clause, Relation, Scan
from expert.datalog.magic_sets import Call, Columns, MagicRewriter, ViewDefinition, dependencies
from expert.datalog.storage import Codes, Extent
from expert.datalog.vm.storage_kernel import GIVEN, MAXIMUM
from expert.operators.base import Array
from expert.util.forking import short_work
from expert.util.scc import strongly_connected_components

EACH_CASE = Relation(0, GIVEN)
"""A given relation in which each case has one row."""

GivenRows = tuple[Relation, Codes, Array]
_WHOLE = Columns()


class CaseRewriter:
    """Makes the view definitions for many cases, from those that `MagicRewriter` makes for one.

    The cases have rows for the given relations that are `extended` or have an `origin`. The given relations
    that are `stated` have shared rows.
    """

    def __init__(
        self, rewriter: MagicRewriter, extended: frozenset[Relation], stated: Collection[Relation]
    ) -> None:
        self._rewriter, self._extended = rewriter, extended
        self._with_shared_rows = set(stated)
        self._inputs: dict[Relation, frozenset[Relation]] = {}
        self._own: dict[Relation, Relation] = {}
        self._replaced: dict[Relation, Relation] = {}
        """The relation of the replaced keys of each overlay."""
        self._copies: dict[Relation, Relation] = {}
        self._definitions: dict[ViewDefinition, ViewDefinition] = {}
        self._sources: dict[ViewDefinition, dict[Call, tuple[ViewDefinition, bool]]] = {}
        """For each call that a definition imports: the original source, and whether to use it as is."""

    # Which relations depend on the case

    def inputs(self, relation: Relation) -> frozenset[Relation]:
        """Returns those of the relations filled by the cases that this relation depends on."""
        if relation not in self._inputs:
            with short_work():
                reads: dict[Relation, list[Relation]] = {}
                waiting = [relation]
                while waiting:
                    if (each := waiting.pop()) not in reads and each not in self._inputs:
                        reads[each] = [other for other in dependencies(each) if other not in self._inputs]
                        waiting += reads[each]
                for members in strongly_connected_components(reads):
                    self._classify(members)
        return self._inputs[relation]

    def _classify(self, members: list[Relation]) -> None:
        """Classifies one relation, or those of one cycle, after all that they read."""
        given = (each for each in members if each.origin or each is EACH_CASE or each in self._extended)
        below = (self._inputs.get(other, ()) for each in members for other in dependencies(each))
        inputs, shared = frozenset(given).union(*below), self._with_shared_rows
        while more := [
            each for each in members if each not in shared and any(map(self._may_share, each.clauses))
        ]:
            shared.update(more)
        if inputs and inputs <= self._extended and members[0] in shared and self._can_be_overlay(members[0]):
            merge = GIVEN if members[0].merge == GIVEN else MAXIMUM
            self._replaced[members[0]] = Relation(members[0].arity + 1, merge)
        self._inputs |= dict.fromkeys(members, inputs)

    def _may_share(self, clause: Clause) -> bool:
        """Whether the clause may have bindings with no rows of a case."""
        return all(each.relation in self._with_shared_rows for each in clause.body if isinstance(each, Scan))

    def _can_be_overlay(self, relation: Relation) -> bool:
        """Whether it is derived whole, with no recursion, from relations whose changes are known."""
        if relation.merge == GIVEN:
            return True
        return not (relation.needs or self._rewriter.cycle(relation)) and all(
            not self._inputs[each]
            or (not bound and (each in self._replaced or each not in self._with_shared_rows))
            for each, bound in self._rewriter.get(relation).imports
            if each in self._inputs
        )

    def _own_of(self, relation: Relation) -> Relation:
        return self._own.setdefault(
            relation, Relation(relation.arity + 1, relation.merge, parts=relation.parts)
        )

    # What a query needs

    def for_each_case(self, relation: Relation) -> Relation:
        """Returns the relation, or else a copy of it, as a derived one that has all the rows of each case."""
        if self.inputs(relation) and relation.merge != GIVEN and relation not in self._replaced:
            return relation
        head = tuple(range(relation.arity))
        clause = Clause(head, [Scan(EACH_CASE, ()), Scan(relation, head)], "a query", floor=-math.inf)
        copy = Relation(relation.arity, needs=relation.needs, clauses=[clause])
        return self._copies.setdefault(relation, copy)

    def given_rows(
        self, relation: Relation, keys: Codes, values: Array, shared: Extent
    ) -> Iterator[GivenRows]:
        """Yields what to store for the cases' rows of a given relation. Each key starts with its case."""
        yield self._own_of(relation), keys, values
        if relation in self._replaced:
            keys = keys[~np.isnan(shared.values_at(keys[:, 1:]))]
            yield self._replaced[relation], keys, np.full(len(keys), LISTED)

    # The interface of `MagicRewriter`

    def get(self, relation: Relation, bound: Columns, factoring: bool) -> ViewDefinition:
        return self._rewritten(self._rewriter.get(relation, bound, factoring))

    def sources(self, definition: ViewDefinition) -> dict[Call, ViewDefinition]:
        if not definition.is_per_case:
            return self._rewriter.sources(definition)
        sources = self._sources[definition].items()
        return {call: each if is_shared else self._rewritten(each) for call, (each, is_shared) in sources}

    def _rewritten(self, definition: ViewDefinition) -> ViewDefinition:
        with short_work():
            if definition not in self._definitions:
                is_shared = not self.inputs(next(iter(definition.adorned))[0])
                self._definitions[definition] = definition if is_shared else self._with_cases(definition)
            return self._definitions[definition]

    def _with_cases(self, old: ViewDefinition) -> ViewDefinition:
        new = ViewDefinition(old.is_bound, old.factoring, is_per_case=True)
        first, cases = next(iter(old.adorned))[0], self._own_of(EACH_CASE)
        is_overlay, clauses = first in self._replaced and not old.is_bound, CaseClauses(cases)
        self._sources[new] = {}
        self._import(new, (cases, _WHOLE), (cases, None))
        for call, (copy, magic) in old.adorned.items():
            relation, bound = call
            source = old if copy in old.magic_clauses else self._rewriter.sources(old).get(call)
            has_own_rows, is_overlaid = self.inputs(relation), relation in self._replaced and not bound
            if is_overlay or is_overlaid or not has_own_rows:
                self._import(new, call, (copy, magic), source, is_shared=True)
            if not has_own_rows:
                continue
            for each in filter(None, (copy, magic)):
                clauses.own[each] = replace(each, arity=each.arity + 1, clauses=[])
            own, own_magic = clauses.own[copy], magic and clauses.own[magic]
            calls = {(self._own_of(relation), bound): (own, own_magic)}
            if is_overlaid:
                clauses.replaced[copy] = replaced = Relation(own.arity)
                calls[self._replaced[relation], _WHOLE] = replaced, replaced if source is old else None
            if source is old:
                new.adorned = {call: (own, own_magic)} | new.adorned | calls
            else:
                for each_call, copies in calls.items():
                    self._import(new, each_call, copies, source)
        derive = clauses.derive_changes if is_overlay else clauses.derive_all_rows
        new.magic_clauses = {
            clauses.own[copy]: derive(copy, each) for copy, each in old.magic_clauses.items()
        }
        new.magic_clauses |= {each: [] for each in clauses.changed.values()}
        new.strata = [[each] for each in clauses.changed.values()]
        new.strata += [[clauses.own[each] for each in stratum] for stratum in old.strata]
        return new

    def _import(
        self,
        definition: ViewDefinition,
        call: Call,
        copies: tuple[Relation, Relation | None],
        source: ViewDefinition | None = None,
        is_shared: bool = False,
    ) -> None:
        """Lets a definition read the rows of a call, from the relations `copies`.

        `source` is the view that derives them, if any. With `is_shared`, they are the same for all cases.
        """
        definition.adorned[call] = copies
        definition.imports.append(call)
        if source:
            self._sources[definition][call] = source, is_shared
