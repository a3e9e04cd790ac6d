"""Magic sets (Bancilhon, Maier, Sagiv and Ullman 1986): a rewrite so that a query derives only what it needs.

A relation that is called with bound columns gets an *adorned* copy, guarded by a *magic* relation of the keys
that are asked for. One that is called with none is derived whole. A view has the copies for one cycle, or for
one relation, and imports the rest, so all who call a relation in the same way share its rows.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from expert.datalog import closure_rewrites
from expert.datalog.clauses import (
    Argument,
    Clause,
    Comparison,
    Literal,
    Lookup,
    Relation,
    Scan,
    atoms,
    bound_after,
    is_bound,
    is_ready,
)
from expert.datalog.vm.storage_kernel import GIVEN
from expert.util.forking import short_work
from expert.util.scc import strongly_connected_components

Columns = frozenset[int]
Call = tuple[Relation, Columns]


@dataclass(eq=False)
class ViewDefinition:
    """The rewritten and stratified clauses for one call, or for one whole cycle."""

    is_bound: bool
    factoring: bool
    is_per_case: bool = False
    """Whether its relations have a first column for the case. See `case_rewrite`."""
    adorned: dict[Call, tuple[Relation, Relation | None]] = field(default_factory=dict)
    """For each call, its adorned copy, and the magic relation with the keys that are asked of that."""
    imports: list[Call] = field(default_factory=list)
    """The calls whose copies only stand for given extents, or for those of other views."""
    strata: list[list[Relation]] = field(default_factory=list)
    """Its own copies as strongly connected components, each after those that it reads."""
    magic_clauses: dict[Relation, list[tuple[Relation, Clause]]] = field(default_factory=dict)
    """For each copy, the clauses that derive the keys that it asks of others, with their magic relations."""


class MagicRewriter:
    """Makes each view definition once, for all the databases of a knowledge base."""

    def __init__(self) -> None:
        self._cycles: dict[Relation, frozenset[Relation]] = {}
        self._definitions: dict[object, ViewDefinition] = {}
        self._sources: dict[ViewDefinition, dict[Call, ViewDefinition]] = {}

    def get(self, relation: Relation, bound: Columns = frozenset(), factoring: bool = True) -> ViewDefinition:
        """Returns the definition for a call. `factoring` suits a few keys; without it keys share work."""
        with short_work():
            key = (relation, bound, factoring) if bound else self.cycle(relation) or relation
            if key not in self._definitions:
                cycle = self.cycle(relation)
                self._definitions[key] = _Rewrite(relation, bound, cycle, factoring or not bound).definition()
            return self._definitions[key]

    def sources(self, definition: ViewDefinition) -> dict[Call, ViewDefinition]:
        """Returns the definitions that this one imports from."""
        if definition not in self._sources:
            calls = (call for call in definition.imports if call[0].merge != GIVEN)
            self._sources[definition] = {call: self.get(*call, definition.factoring) for call in calls}
        return self._sources[definition]

    def cycle(self, relation: Relation) -> frozenset[Relation]:
        """Returns the relations that are on a cycle with this one, if there is one."""
        reads: dict[Relation, list[Relation]] = {}
        waiting = [relation] if relation not in self._cycles else []
        while waiting:
            if (each := waiting.pop()) not in reads:
                reads[each] = [other for other in dependencies(each) if other not in self._cycles]
                waiting += reads[each]
        for members in strongly_connected_components(reads):
            is_cycle = len(members) > 1 or members[0] in reads[members[0]]
            self._cycles |= dict.fromkeys(members, frozenset(members if is_cycle else ()))
        return self._cycles[relation]


def dependencies(relation: Relation) -> list[Relation]:
    return [literal.relation for clause in relation.clauses for literal in atoms(clause)]


class _Rewrite:
    """Builds one view definition."""

    def __init__(
        self, relation: Relation, bound: Columns, cycle: frozenset[Relation], factoring: bool
    ) -> None:
        self._cycle = cycle
        self._local = cycle or {relation}
        self._whole = set() if bound else {each for each in self._local if not each.needs}
        self._definition = ViewDefinition(bool(bound), factoring)
        self._waiting: list[Call] = []
        for each in self._whole or [relation]:
            self._adorn(each, bound)

    def definition(self) -> ViewDefinition:
        definition = self._definition
        while self._waiting:
            self._fill(*self._waiting.pop())
        own = definition.magic_clauses
        definition.strata = list(
            strongly_connected_components(
                {copy: [each for each in dependencies(copy) if each in own] for copy in own}
            )
        )
        return definition

    def _adorn(self, relation: Relation, bound: Columns) -> tuple[Relation, Relation | None]:
        """Returns the copy and the magic relation for a call, and queues the copy if it is new."""
        definition, is_whole = self._definition, relation in self._whole
        bound = frozenset() if is_whole or relation.merge == GIVEN else bound
        if (call := (relation, bound)) not in definition.adorned:
            copy = replace(relation, needs=frozenset(), clauses=[])
            definition.adorned[call] = copy, Relation(len(bound)) if bound else None
            if is_whole or (bound and relation in self._local):
                definition.magic_clauses[copy] = []
                self._waiting.append(call)
            else:
                definition.imports.append(call)
        return definition.adorned[call]

    def _fill(self, relation: Relation, bound: Columns) -> None:
        (copy, magic), cycle = self._definition.adorned[relation, bound], self._cycle
        clauses = closure_rewrites.linearised(relation, cycle)
        if (
            bound
            and self._definition.factoring
            and (shorter := closure_rewrites.factored(relation, clauses, bound, cycle))
        ):
            clauses = shorter.clauses
        for clause in clauses:
            guard = [Scan(magic, _at(clause.head, bound))] if magic else []
            copy.clauses.append(replace(clause, body=self._body(clause, guard, copy)))

    def _body(self, clause: Clause, guard: list[Scan], copy: Relation) -> list[Literal]:
        """Rewrites a body by sideways information passing, from the guard and from constants."""
        body: list[Literal] = [*guard]
        restricted = {name for each in guard for name in bound_after(each)}
        waiting = list(clause.body)

        def priority(literal: Literal) -> tuple[bool, bool, int]:
            relation = literal.relation if isinstance(literal, Scan) else None
            count = sum(is_bound(each, restricted) for each in literal.arguments)
            return relation is None or relation.merge == GIVEN, relation not in self._cycle, count

        while leads := [each for each in waiting if _restricts(each, restricted)]:
            waiting.remove(literal := max(leads, key=priority))
            body += self._call(literal, restricted, body, clause, copy)
            restricted.update(bound_after(literal))
        lead, bound = list(body), set(restricted)
        while waiting:
            ready = [each for each in waiting if is_ready(each, bound)]
            literal = min(ready, key=lambda each: bool(_needs(each)) or getattr(each, "may_fail", False))
            waiting.remove(literal)
            is_led = all(is_bound(literal.arguments[column], restricted) for column in _needs(literal))
            body += self._call(literal, restricted, lead if is_led else body, clause, copy)
            bound.update(bound_after(literal))
        return body

    def _call(
        self,
        literal: Literal,
        restricted: set[Argument],
        before: list[Literal],
        clause: Clause,
        caller: Relation,
    ) -> list[Literal]:
        """Returns the literal on its adorned copy, and adds the magic clause that asks for its keys."""
        if not isinstance(literal, Scan | Lookup):
            return [literal]
        bound = literal.relation.needs | {
            c for c, each in enumerate(literal.arguments) if is_bound(each, restricted)
        }
        copy, magic = self._adorn(literal.relation, bound)
        if not magic:
            return [replace(literal, relation=copy)]
        asked = Scan(magic, _at(literal.arguments, bound))
        if asked in before:
            return [replace(literal, relation=copy)]
        magic_clause = Clause(asked.arguments, list(before), clause.label, 0, clause.floor)
        self._definition.magic_clauses[caller].append((magic, magic_clause))
        # A missing row only means something once its key has been asked for.
        guard = [asked] if isinstance(literal, Lookup) else []
        return [*guard, replace(literal, relation=copy)]


def _at(arguments: tuple[Argument, ...], columns: Columns) -> tuple[Argument, ...]:
    return tuple(arguments[column] for column in sorted(columns))


def _needs(literal: Literal) -> Columns:
    return literal.relation.needs if isinstance(literal, Scan | Lookup) else frozenset()


def _restricts(literal: Literal, restricted: set[Argument]) -> bool:
    """Whether the literal only binds few values, given the variables that are restricted already."""
    if not isinstance(literal, Scan | Comparison) or not is_ready(literal, restricted):
        return False
    is_selective = isinstance(literal, Scan) and literal.relation.is_selective
    return is_selective or any(is_bound(each, restricted) for each in literal.arguments)
