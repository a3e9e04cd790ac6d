"""Rewrites of closures that give the same rows with far less work.

Each applies to a relation that is the greatest of a base relation and of certain recursive clauses. The value
of a row is then that of the weakest link on its best path, whichever way the path is put together.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from expert.datalog.clauses import (
    Argument,
    Clause,
    Literal,
    Relation,
    Scan,
    atoms,
    bound_after,
    is_ready,
    variables,
)
from expert.datalog.vm.join_kernel import EMIT_CERTAINTY, EMIT_PRODUCT


def _parts(
    relation: Relation, clauses: list[Clause], cycle: Collection[Relation]
) -> tuple[Clause, list[Clause]] | None:
    """Returns the clause that copies the base relation, and the recursive ones, if that is all there is."""
    recursive = [clause for clause in clauses if any(each.relation in cycle for each in atoms(clause))]
    match [clause for clause in clauses if clause not in recursive]:
        case [Clause(head, [Scan(_, arguments, None)], _, emit) as base] if head == arguments:
            are_certain = emit == EMIT_CERTAINTY and all(
                clause.emit == EMIT_PRODUCT
                and clause.factor == 1
                and clause.amount is None
                and clause.floor < 0
                for clause in recursive
            )
            return (base, recursive) if recursive and are_certain and not relation.needs else None
    return None


def linearised(relation: Relation, cycle: Collection[Relation]) -> list[Clause]:
    """Returns the clauses, with `p(x, z) if p(x, y) and p(y, z)` made to add one base link at a time."""
    match _parts(relation, relation.clauses, cycle):
        case base, [Clause(head, [Scan() as first, Scan() as second]) as clause]:
            for left, right in ((first, second), (second, first)):
                if left.relation is right.relation is relation and is_transitive(
                    head, left.arguments, right.arguments
                ):
                    link = Scan(next(atoms(base)).relation, right.arguments)
                    return [base, replace(clause, body=[left, link])]
    return relation.clauses


def is_transitive(
    head: tuple[Argument, ...], left: tuple[Argument, ...], right: tuple[Argument, ...]
) -> bool:
    """Whether the arguments are like (x, z), (x, y) and (y, z), beside any that all three share."""
    columns = [each for each in zip(head, left, right, strict=True) if len(set(each)) > 1]
    names = variables({*head, *left, *right})
    if len(columns) != 2 or len(names) != len(head) + 1:
        return False
    (x, also_x, y), (z, also_y, also_z) = columns
    return (x, y, z) == (also_x, also_y, also_z)


def factored(
    relation: Relation, clauses: list[Clause], bound: frozenset[int], cycle: Collection[Relation]
) -> Relation | None:
    """Factors a recursion that moves its bound columns along and passes the others back, if this is one.

    Plain magic sets would derive the answers from every node on the way, but it is enough to note which nodes
    are reached (Naughton, Ramakrishnan, Sagiv and Ullman 1989).
    """
    parts, moving = _parts(relation, clauses, cycle), sorted(bound)
    if not parts or len(bound) == relation.arity:
        return None
    base, recursive = parts
    start = tuple(object() for _ in moving)
    reached = Relation(2 * len(start), needs=frozenset(range(len(start))), is_predicate=True)
    reached.clauses.append(Clause(start + start, [], base.label))
    for clause in recursive:
        calls = [each for each in atoms(clause) if each.relation in cycle]
        if len(calls) > 1 or not isinstance(call := calls[0], Scan) or call.relation is not relation:
            return None
        rest = [each for each in clause.body if each is not call]
        uses = Counter(
            variables([*clause.head, *(name for each in clause.body for name in bound_after(each))])
        )
        passed = [(clause.head[c], call.arguments[c]) for c in range(relation.arity) if c not in bound]
        here, there = (tuple(arguments[c] for c in moving) for arguments in (clause.head, call.arguments))
        if any(mine != theirs or uses[mine] != 2 for mine, theirs in passed) or not _binds(rest, here, there):
            return None
        reached.clauses.append(replace(clause, head=start + there, body=[Scan(reached, start + here), *rest]))
    head = tuple(start[moving.index(c)] if c in bound else each for c, each in enumerate(base.head))
    way = Scan(reached, start + tuple(base.head[c] for c in moving))
    onward = replace(recursive[0], head=head, body=[way, *base.body])
    return Relation(relation.arity, needs=bound, clauses=[base, onward])


def _binds(literals: list[Literal], given: tuple[Argument, ...], wanted: tuple[Argument, ...]) -> bool:
    """Returns whether the literals can all run once `given` is bound, and then bind all of `wanted`.

    It is False if a literal binds a variable to a computed value, which may be in no relation.
    """
    known, waiting = set(given), list(literals)
    while ready := [each for each in waiting if is_ready(each, known)]:
        known.update(name for each in ready for name in bound_after(each))
        waiting = [each for each in waiting if each not in ready]
    invents = any(getattr(each, "binds", None) is not None for each in literals)
    return not waiting and not invents and known.issuperset(variables(wanted))
