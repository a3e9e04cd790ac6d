"""Rewrites the clauses of one view so that they evaluate many cases. `case_rewrite` explains the terms."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product

from expert.datalog.clauses import Clause, Literal, Lookup, Relation, Scan, atoms
from expert.errors import LimitError

MagicClauses = list[tuple[Relation, Clause]]

LISTED = math.inf
"""The value of a replaced or changed key. Its negation is below the floor of every clause."""

_CASE = object()
_MOST_VARIANTS = 64


class CaseClauses:
    """Rewrites clauses, once it has been given the own rows and the replaced keys of what they read."""

    def __init__(self, cases: Relation) -> None:
        self._each_case = Scan(cases, (_CASE,))
        self.own: dict[Relation, Relation] = {}
        self.replaced: dict[Relation, Relation] = {}
        self.changed: dict[Relation, Relation] = {}
        """For an overlay that a clause looks up, a new relation: its replaced keys and those of own rows."""

    def derive_all_rows(self, relation: Relation, demands: MagicClauses) -> MagicClauses:
        """Writes the clauses that derive all of each case's rows of a relation. Returns the magic clauses."""

        def rewritten(clause: Clause, head: Relation) -> Iterator[Clause]:
            arguments = (_CASE, *clause.head) if head in self.own else clause.head
            for body in self._variants(clause):
                body += [] if _binds_case(body) else [self._each_case]
                yield replace(clause, head=arguments, body=body)

        self.own[relation].clauses = [new for old in relation.clauses for new in rewritten(old, relation)]
        return [(self.own.get(magic, magic), new) for magic, old in demands for new in rewritten(old, magic)]

    def derive_changes(self, relation: Relation, demands: MagicClauses) -> MagicClauses:
        """Writes the clauses that derive only the rows that a case changes. Returns the magic clauses.

        The replaced keys are derived as magic keys are, since they only grow, and call for further bindings.
        """
        own, replaced, key = self.own[relation], self.replaced[relation], (_CASE, *range(relation.arity))
        replacing = [Clause(key, [Scan(own, key, object()), Scan(relation, key[1:], object())], "")]
        for old in relation.clauses:
            clause = replace(old, head=(_CASE, *old.head))
            replacing += [replace(clause, body=[each, *clause.body]) for each in self._losses(clause)]
            for body in self._variants(clause):
                if not _binds_case(body):
                    replacing += [replace(clause, body=each) for each in self._gains(clause, body)]
                    body = [Scan(replaced, clause.head), *body]
                own.clauses.append(replace(clause, body=body))
        found = [(replaced, replace(each, emit=0, factor=LISTED, amount=None)) for each in replacing]
        for magic, clause in demands:
            bodies = (each for body in self._variants(clause) for each in self._gains(clause, body))
            found += [(magic, replace(clause, body=each)) for each in bodies]
        return found

    def _gains(self, clause: Clause, variant: list[Literal]) -> list[list[Literal]]:
        """Returns bodies for those bindings of a variant that read any of a case's own rows."""
        return [variant] if _binds_case(variant) else [[each, *variant] for each in self._own_lookups(clause)]

    def _losses(self, clause: Clause) -> list[Scan]:
        """Returns literals, one of which holds for each shared binding that a case does not have."""
        overlaid = (each for each in atoms(clause) if each.relation in self.replaced)
        lost = [Scan(self._unshared_keys(each), (_CASE, *each.arguments)) for each in overlaid]
        return lost + self._own_lookups(clause)

    def _own_lookups(self, clause: Clause) -> list[Scan]:
        """Returns for each lookup in a relation with no shared rows a scan for the row that it seeks."""
        return [
            Scan(self.own[each.relation], (_CASE, *each.arguments), object())
            for each in atoms(clause)
            if isinstance(each, Lookup) and each.relation in self.own and each.relation not in self.replaced
        ]

    def _variants(self, clause: Clause) -> Iterator[list[Literal]]:
        """Yields bodies that between them have each of a case's bindings once.

        An atom on an overlay reads the case's own rows in some of them, and the shared rows in the others.
        """
        if 2 ** sum(each.relation in self.replaced for each in atoms(clause)) > _MOST_VARIANTS:
            raise LimitError(f"{clause.label} reads too many predicates to be run on many cases at once.")
        for chosen in product(*map(self._ways_to_read, clause.body)):
            yield list(chain.from_iterable(chosen))

    def _ways_to_read(self, literal: Literal) -> list[list[Literal]]:
        if not isinstance(literal, Scan | Lookup) or literal.relation not in self.own:
            return [[literal]]
        own = replace(literal, relation=self.own[literal.relation], arguments=(_CASE, *literal.arguments))
        if literal.relation not in self.replaced:
            return [[own]]
        keys = self._unshared_keys(literal)
        is_changed: list[Literal] = [Scan(keys, own.arguments)] if isinstance(own, Lookup) else []
        return [[*is_changed, own], [literal, Lookup(keys, own.arguments, negated=True)]]

    def _unshared_keys(self, atom: Scan | Lookup) -> Relation:
        """Returns the keys for which an atom on an overlay must not read the shared rows."""
        overlay = atom.relation
        if isinstance(atom, Scan):
            return self.replaced[overlay]
        if overlay not in self.changed:
            key, sources = (_CASE, *range(overlay.arity)), (self.replaced[overlay], self.own[overlay])
            clauses = [Clause(key, [Scan(each, key, object())], "", 0, factor=LISTED) for each in sources]
            self.changed[overlay] = Relation(len(key), clauses=clauses)
        return self.changed[overlay]


def _binds_case(body: list[Literal]) -> bool:
    return any(isinstance(each, Scan) and _CASE in each.arguments for each in body)
