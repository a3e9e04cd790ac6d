"""Rewrites views so that one database evaluates many cases at once.

Each relation that depends on what a case gives gets an *own* relation, whose first column is the number of
the case. The other relations stay as they are, so their rows are derived once for all cases. The rewrite
comes after magic sets, so each case derives what it would derive alone.

Where cases only add to or change some *shared* rows, those are not copied. Such a relation is an *overlay*:
a further relation lists the *changed* keys, for which a case reads its own rows instead of the shared ones.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, product

import numpy as np

from expert.datalog.clauses import Clause, Literal, Lookup, Relation, Scan, atoms
from expert.datalog.magic_sets import Call, Columns, MagicRewriter, ViewDefinition, dependencies
from expert.datalog.storage import Codes
from expert.datalog.vm.storage_kernel import GIVEN, MAXIMUM
from expert.errors import LimitError
from expert.operators.base import Array
from expert.util.forking import short_work
from expert.util.scc import strongly_connected_components

EACH_CASE = Relation(0, GIVEN)
"""A given relation in which each case has one row."""

GivenRows = tuple[Relation, Codes, Array]
_Demands = list[tuple[Relation, Clause]]

_CASE = object()
_WHOLE = Columns()
_MOST_VARIANTS = 64
# The value of a changed key. Its negation is below the floor of every clause.
_LISTED = math.inf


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
        self._changed: dict[Relation, Relation] = {}
        """The relation of the changed keys of each overlay."""
        self._copies: dict[Relation, Relation] = {}
        self._definitions: dict[ViewDefinition, ViewDefinition] = {}
        self._sources: dict[ViewDefinition, dict[Call, tuple[ViewDefinition, bool]]] = {}
        """For each call that a definition imports: the original source, and whether to use it as is."""

    # Which relations depend on the case

    def inputs(self, relation: Relation) -> frozenset[Relation]:
        """Returns the given relations that this one depends on, and for which cases have rows."""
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
            self._changed[members[0]] = Relation(members[0].arity + 1, merge)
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
            or (not bound and (each in self._changed or each not in self._with_shared_rows))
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
        if self.inputs(relation) and relation.merge != GIVEN and relation not in self._changed:
            return relation
        head = tuple(range(relation.arity))
        clause = Clause(head, [Scan(EACH_CASE, ()), Scan(relation, head)], "a query", floor=-math.inf)
        copy = Relation(relation.arity, needs=relation.needs, clauses=[clause])
        return self._copies.setdefault(relation, copy)

    def given_rows(self, relation: Relation, keys: Codes, values: Array) -> Iterator[GivenRows]:
        """Yields what to store for the cases' rows of a given relation. Each key starts with its case."""
        yield self._own_of(relation), keys, values
        if relation in self._changed:
            yield self._changed[relation], keys, np.full(len(keys), _LISTED)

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
        new, sources = (
            ViewDefinition(old.is_bound, old.factoring, is_per_case=True),
            self._rewriter.sources(old),
        )
        self._sources[new] = new_sources = dict[Call, tuple[ViewDefinition, bool]]()

        def add_import(
            call: Call, copies: tuple[Relation, Relation | None], source: ViewDefinition | None
        ) -> None:
            new.adorned[call] = copies
            new.imports.append(call)
            if source:
                new_sources[call] = source, call in old.adorned

        (first, _), cases = next(iter(old.adorned)), self._own_of(EACH_CASE)
        is_overlay = bool(self.inputs(first)) and first in self._changed and not old.is_bound
        add_import((cases, _WHOLE), (cases, None), None)
        clauses = _ClauseRewriter(cases)
        for call, (copy, magic) in old.adorned.items():
            (relation, bound), is_local = call, copy in old.magic_clauses
            source = old if is_local else sources.get(call)
            is_read_as_overlay = bool(self.inputs(relation)) and relation in self._changed and not bound
            if is_overlay or is_read_as_overlay or not self.inputs(relation):
                add_import(call, (copy, magic), source)
            if not self.inputs(relation):
                continue
            for each in filter(None, (copy, magic)):
                clauses.own[each] = replace(each, arity=each.arity + 1, clauses=[])
            own = clauses.own[copy], magic and clauses.own[magic]
            calls = {(self._own_of(relation), bound): own}
            if is_read_as_overlay:
                clauses.changed[copy] = replace(self._changed[relation], clauses=[])
                calls[self._changed[relation], _WHOLE] = clauses.changed[copy], None
            if is_local:
                new.adorned = {call: own} | new.adorned | calls
            else:
                for each_call, copies in calls.items():
                    add_import(each_call, copies, source)
        clauses.fill(old, new, is_overlay)
        return new


class _ClauseRewriter:
    """Rewrites the clauses of one definition, given the own rows and the changed keys of its copies."""

    def __init__(self, cases: Relation) -> None:
        self._each_case = Scan(cases, (_CASE,))
        self.own: dict[Relation, Relation] = {}
        self.changed: dict[Relation, Relation] = {}
        self._replaced: dict[Relation, Relation] = {}
        """For an overlay, the changed keys that have a shared row. There are seldom any."""

    def fill(self, old: ViewDefinition, new: ViewDefinition, is_overlay: bool) -> None:
        """Gives the new definition its clauses and its strata."""
        for copy, demands in old.magic_clauses.items():
            add = self._add_changes if is_overlay else self._add_all_rows
            new.magic_clauses[self.own[copy]] = add(copy, demands)
        if is_overlay:
            call = next(call for call, (each, _) in new.adorned.items() if each is self.own[copy])
            new.adorned[call] = self.own[copy], self.changed[copy]
        new.magic_clauses |= {each: [] for each in self._replaced.values()}
        new.strata = [[each] for each in self._replaced.values()]
        new.strata += [[self.own[each] for each in stratum] for stratum in old.strata]

    def _add_all_rows(self, copy: Relation, demands: _Demands) -> _Demands:
        """Has each case derive all its rows. Returns the magic clauses."""

        def rewritten(clause: Clause, head: Relation) -> Iterator[Clause]:
            arguments = (_CASE, *clause.head) if head in self.own else clause.head
            for body in self._variants(clause):
                body += [] if _binds_case(body) else [self._each_case]
                yield replace(clause, head=arguments, body=body)

        self.own[copy].clauses = [each for clause in copy.clauses for each in rewritten(clause, copy)]
        return [
            (self.own.get(magic, magic), each) for magic, old in demands for each in rewritten(old, magic)
        ]

    def _add_changes(self, copy: Relation, demands: _Demands) -> _Demands:
        """Has each case derive only the rows that gain or lose a binding. Returns the magic clauses.

        The changed keys are derived as magic keys are, since they only grow, and call for further bindings.
        """
        own, changed, key = self.own[copy], self.changed[copy], (_CASE, *range(copy.arity))
        listing = [Clause(key, [Scan(own, key, object())], "")]
        for clause in copy.clauses:
            clause = replace(clause, head=(_CASE, *clause.head))
            bodies = [[each, *clause.body] for each in self._losses(clause)]
            for body in self._variants(clause):
                if not _binds_case(body):
                    bodies += (looked_up := [[each, *body] for each in self._own_lookups(clause)])
                    keys = changed if looked_up else self._replaced_keys(copy)
                    body = [Scan(keys, clause.head), *body]
                own.clauses.append(replace(clause, body=body))
            listing += [replace(clause, body=body) for body in bodies]
        found = [(changed, replace(each, emit=0, factor=_LISTED, amount=None)) for each in listing]
        for magic, clause in demands:
            for body in self._variants(clause):
                bodies = (
                    [body] if _binds_case(body) else [[each, *body] for each in self._own_lookups(clause)]
                )
                found += [(magic, replace(clause, body=each)) for each in bodies]
        return found

    def _losses(self, clause: Clause) -> list[Scan]:
        """Returns literals, one of which holds for each shared binding that a case does not have."""
        return self._own_lookups(clause) + [
            Scan(self._keys_for(each), (_CASE, *each.arguments))
            for each in atoms(clause)
            if each.relation in self.changed
        ]

    def _own_lookups(self, clause: Clause) -> list[Scan]:
        """Returns for each lookup in a relation with no shared rows a scan for the row that it seeks."""
        return [
            Scan(self.own[each.relation], (_CASE, *each.arguments), object())
            for each in atoms(clause)
            if isinstance(each, Lookup) and each.relation in self.own and each.relation not in self.changed
        ]

    def _variants(self, clause: Clause) -> Iterator[list[Literal]]:
        """Yields bodies that between them have each of a case's bindings once.

        An atom on an overlay reads the case's own rows in some of them, and the shared rows in the others.
        """
        if 2 ** sum(each.relation in self.changed for each in atoms(clause)) > _MOST_VARIANTS:
            raise LimitError(f"{clause.label} reads too many predicates to be run on many cases at once.")
        for chosen in product(*map(self._ways_to_read, clause.body)):
            yield list(chain.from_iterable(chosen))

    def _ways_to_read(self, literal: Literal) -> list[list[Literal]]:
        if not isinstance(literal, Scan | Lookup) or literal.relation not in self.own:
            return [[literal]]
        own = replace(literal, relation=self.own[literal.relation], arguments=(_CASE, *literal.arguments))
        if literal.relation not in self.changed:
            return [[own]]
        keys = self._keys_for(literal)
        is_changed: list[Literal] = [Scan(keys, own.arguments)] if isinstance(own, Lookup) else []
        return [[*is_changed, own], [literal, Lookup(keys, own.arguments, negated=True)]]

    def _keys_for(self, atom: Scan | Lookup) -> Relation:
        """Returns the keys for which an atom on an overlay must not read the shared rows."""
        return self.changed[atom.relation] if isinstance(atom, Lookup) else self._replaced_keys(atom.relation)

    def _replaced_keys(self, copy: Relation) -> Relation:
        if copy not in self._replaced:
            key = (_CASE, *range(copy.arity))
            body = [Scan(self.changed[copy], key), Scan(copy, key[1:], object())]
            self._replaced[copy] = Relation(len(key), clauses=[Clause(key, body, "", 0, factor=_LISTED)])
        return self._replaced[copy]


def _binds_case(body: list[Literal]) -> bool:
    return any(isinstance(each, Scan) and _CASE in each.arguments for each in body)
