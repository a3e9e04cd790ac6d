"""Incremental view maintenance: tasks that update derived extents, at a cost that goes with the change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from expert.datalog.clauses import Clause, Compute, Relation
from expert.datalog.seminaive import DeltaRules, Extents, Instruction
from expert.datalog.storage import Extent, Storage
from expert.datalog.vm import script_kernel as s
from expert.errors import LimitError


class Task(NamedTuple):
    """A run of instructions that is due whenever one of its sources has changed."""

    delta_rules: list[DeltaRules]
    watched: list[Extent]
    """The extents whose changes make it due."""
    instructions: list[Instruction]


def _read_by(delta_rules: Sequence[DeltaRules]) -> list[Extent]:
    return [extent for each in delta_rules for extent in each.extents.values()]


def non_recursive_task(relation: Relation, extents: Extents) -> Task:
    """Maintains a relation on no cycle. A row that loses a binding is worked out again."""
    head = extents[relation]
    delta_rules = [DeltaRules(clause, head, extents) for clause in relation.clauses]
    instructions = [
        *(instruction for each in delta_rules for instruction in each.insert_and_retract()),
        *(each.check_candidates() for each in delta_rules),
        Instruction(s.RESERVE, head.handle, callback=head.reserve_for_candidates),
        Instruction(s.APPLY_CANDIDATES, head.handle),
        Instruction(s.NOTIFY, head.handle),
    ]
    return Task(delta_rules, _read_by(delta_rules), instructions)


def insertion_task(
    clause: Clause, relation: Relation, extents: Extents, follower: DeltaRules | None = None
) -> Task:
    """Runs a clause that only adds rows: one on a cycle, or a magic one. Reruns reach the fixpoint."""
    head = extents[relation]
    delta_rules = DeltaRules(clause, head, extents)
    instructions = delta_rules.insert()
    if follower:
        instructions.append(follower.copy_progress(delta_rules))
    if any(isinstance(each, Compute) and each.binds is not None for each in clause.body):
        instructions.append(
            Instruction(s.CALL_IF_CHANGED, head.handle, callback=_round_counter(clause, head.storage))
        )
    return Task([delta_rules], _read_by([delta_rules]), [*instructions, Instruction(s.NOTIFY, head.handle)])


def _round_counter(clause: Clause, storage: Storage) -> Callable[[], None]:
    """Returns a callback that raises once a recursion has invented values for too many rounds."""
    task = object()

    def count_round() -> None:
        rounds = storage.usage.rounds
        rounds[task] += 1
        if rounds[task] > (limit := storage.limits.rounds):
            raise LimitError(
                f"{clause.label} is still working out new values after {limit:,} rounds. "
                "Give the recursion an end, or raise max_rounds."
            )

    return count_round


def deletion_tasks(relations: Sequence[Relation], extents: Extents) -> tuple[Task, list[Task]]:
    """Returns the task that deletes a cycle's unsupported rows, and the tasks that then add rows.

    It is a variant of delete and rederive (Gupta, Mumick and Subrahmanian 1993) that checks before it
    deletes. A row that loses a binding stays if another gives it as much, from rows that are more certain or
    older. Otherwise it is deleted, and the rows that depended on it are candidates next. In the end the
    deleted rows are rederived where they can be.
    """
    heads = [extents[relation] for relation in relations]
    cycle, delta_rules, insertions = set(heads), [], []
    for relation in relations:
        for clause in relation.clauses:
            delta_rules.append(DeltaRules(clause, extents[relation], extents, cycle))
            insertions.append(insertion_task(clause, relation, extents, delta_rules[-1]))
    one_round = [
        *(instruction for each in delta_rules for instruction in each.find_candidates()),
        *(each.check_candidates() for each in delta_rules),
        *(Instruction(s.DELETE_UNSUPPORTED, head.handle) for head in heads),
    ]
    instructions = [
        *(Instruction(s.MARK_DELETED, head.handle) for head in heads),
        *one_round,
        Instruction(s.REPEAT, jump=-len(one_round)),
        *(instruction for each in delta_rules for instruction in each.rederive_deleted()),
        *(Instruction(s.NOTIFY, head.handle) for head in heads),
    ]
    return Task(
        delta_rules, [extent for extent in _read_by(delta_rules) if extent not in cycle], instructions
    ), insertions


def recomputation_tasks(
    relations: Sequence[Relation], parts: Sequence[Task], extents: Extents
) -> tuple[Task, list[Task]]:
    """Returns the task that empties a cycle through `forall` on any change, and those that fill it.

    A new condition of a `forall` can make support circular without changing any value, so lost bindings are
    no guide there.
    """
    heads = [extents[relation] for relation in relations]
    insertions = [insertion_task(clause, each, extents) for each in relations for clause in each.clauses]
    own = {*heads, *(each.head for task in parts for each in task.delta_rules)}
    watched = [extent for task in [*parts, *insertions] for extent in task.watched if extent not in own]
    for task in insertions:
        task.watched.append(task.delta_rules[0].head)

    def empty() -> None:
        rounds = heads[0].storage.usage.rounds
        rounds[heads[0]] += 1
        if rounds[heads[0]] == 1:  # Later changes only answer what the cycle itself has asked for.
            for head in heads:
                head.clear()
            for task in insertions:
                task.delta_rules[0].reset()

    return Task([], watched, [Instruction(s.CALL_PYTHON, callback=empty)]), insertions
