"""Materialized views, each with a script that keeps it up to date, and schedules that run several."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from expert.datalog import maintenance
from expert.datalog.clauses import Lookup, Relation, atoms
from expert.datalog.magic_sets import Call, ViewDefinition, dependencies
from expert.datalog.maintenance import Task
from expert.datalog.seminaive import Instruction
from expert.datalog.storage import Extent, Storage, Usage
from expert.datalog.vm import script_kernel as s
from expert.datalog.vm.memory import Block
from expert.datalog.vm.storage_kernel import FIRST_DUE, MAXIMUM
from expert.util.deadlines import check_deadline
from expert.util.scc import strongly_connected_components


class View:
    """The extents of one `ViewDefinition`, and the script of the tasks that maintain them.

    The tasks are in the order of the strata, the script always runs the first that is due, and those of its
    sources come before its own. So whatever a task reads is complete, for all the keys that are asked of it.
    """

    def __init__(
        self,
        definition: ViewDefinition,
        storage: Storage,
        given: Callable[[Relation], Extent],
        sources: Mapping[Call, View],
    ) -> None:
        self.definition = definition
        self.sources = list(sources.values())
        """The views that it imports from."""
        self.extents: dict[Relation, Extent] = {}
        for call in definition.imports:
            copy, magic = definition.adorned[call]
            self.extents[copy], keys = (
                sources[call].extents_for(call) if call in sources else (given(call[0]), None)
            )
            if magic and keys is not None:
                self.extents[magic] = keys
        magics = [magic for _, magic in definition.adorned.values() if magic]
        own = {each: Extent(storage, each.arity, MAXIMUM) for each in magics if each not in self.extents}
        self.keeps_keys = bool(own)
        """Whether it has magic relations, and so goes on deriving what earlier queries asked for."""
        for stratum in definition.strata:
            is_cycle = _is_cycle(stratum)
            own |= {each: Extent(storage, each.arity, each.merge, 1, is_cycle) for each in stratum}
        self.own = list(own.values())
        storage.derived.update(self.own)
        self.extents |= own
        lasting = {self.extents[each] for each in magics}
        self._tasks = [task for stratum in definition.strata for task in self._tasks_for(stratum, lasting)]
        self._instructions: list[Instruction] = []
        self.script = self._assemble(storage, [view for (_, bound), view in sources.items() if bound])

    def extents_for(self, call: Call) -> tuple[Extent, Extent | None]:
        """Returns the extent with a call's answers, and the magic one that takes its keys."""
        copy, magic = self.definition.adorned[call]
        return self.extents[copy], self.extents[magic] if magic else None

    def _tasks_for(self, stratum: list[Relation], lasting: Collection[Extent]) -> list[Task]:
        """Returns the tasks of one stratum, in order. The `lasting` extents never lose rows."""
        extents, parts = self.extents, []
        magic_clauses = (pair for each in stratum for pair in self.definition.magic_clauses[each])
        demands = [maintenance.insertion_task(clause, magic, extents) for magic, clause in magic_clauses]
        if not _is_cycle(stratum):
            return [*demands, maintenance.non_recursive_task(stratum[0], extents)]
        if _has_forall(stratum):
            parts = [maintenance.non_recursive_task(each, extents) for each in _inner_parts(stratum)]
            predicates = [each for each in stratum if each.is_predicate]
            deletion, insertions = maintenance.recomputation_tasks(predicates, parts, extents)
        else:
            deletion, insertions = maintenance.deletion_tasks(stratum, extents)
        deletion = deletion._replace(watched=[extent for extent in deletion.watched if extent not in lasting])
        return [deletion, *parts, *demands, *insertions]

    def _assemble(self, storage: Storage, asked: Sequence[View]) -> Block:
        """Lays out the script, with every task due, and has the tasks' sources watch it."""
        start, instructions, positions = s.SOURCES + len(asked), self._instructions, []
        for task in self._tasks:
            positions.append(start + len(instructions) * s.INSTRUCTION_SIZE)
            instructions += [Instruction(s.TASK, jump=len(task.instructions) + 1), *task.instructions]
        code = [0] * s.SOURCES + [view.script.handle for view in asked]
        code[FIRST_DUE] = code[s.START] = code[s.PC] = start
        code[s.END] = start + len(instructions) * s.INSTRUCTION_SIZE
        for op, subject, needs, driver, window, jump, _ in [*instructions, Instruction(s.TASK, jump=0)]:
            code += 1, op, subject, needs, driver, window, jump * s.INSTRUCTION_SIZE, 0, 0
        script = storage.block(np.array(code, np.int32))
        for task, position in zip(self._tasks, positions, strict=True):
            for extent in set(task.watched):
                extent.watch(script, position)
        return script

    @property
    def size(self) -> int:
        return sum(map(len, self.own))

    @property
    def is_due(self) -> bool:
        is_due: bool = self.script.view[FIRST_DUE] < self.script.view[s.END]
        return is_due

    @property
    def idle(self) -> int:
        """How many times the database has been vacuumed since the view was last scheduled."""
        count: int = self.script.view[s.IDLE]
        return count

    @idle.setter
    def idle(self, count: int) -> None:
        self.script.view[s.IDLE] = count

    def finish_instruction(self) -> None:
        """Does what the kernel has left to Python."""
        code = self.script.view
        at = code[s.PC] - s.INSTRUCTION_SIZE
        callback = self._instructions[(at - code[s.START]) // s.INSTRUCTION_SIZE].callback
        if callback and (plan := callback()):
            code[at + s.PLAN], code[at + s.PLAN_GENERATIONS] = plan

    def restart(self) -> None:
        """Forgets its rows and makes every task due, but keeps its join plans."""
        for extent in self.own:
            extent.truncate()
        for task in self._tasks:
            for delta_rules in task.delta_rules:
                delta_rules.reset()
        code = self.script.view
        code[FIRST_DUE] = code[s.START]
        self.script.array[code[s.START] + s.DUE :: s.INSTRUCTION_SIZE] = 1

    def skip_to_now(self) -> None:
        """Takes all rows as read. It is for when nothing is due, and a vacuum has moved them."""
        for task in self._tasks:
            for delta_rules in task.delta_rules:
                delta_rules.skip_to_now()


class Schedule:
    """Views in an order in which to update them. `known` has them and their sources by script."""

    def __init__(self, storage: Storage, views: Sequence[View], known: Mapping[int, View]) -> None:
        self.views = views
        self._storage, self._known = storage, known
        self._block = storage.block(
            np.array([0, 0, len(views), *(view.script.handle for view in views)], np.int32)
        )

    def run(self) -> None:
        storage, block = self._storage, self._block
        memory = storage.memory
        status = memory.run(s.run_schedule, 0, block.handle, 0, memory.fuel)
        if status:
            storage.usage = Usage()
        while status:
            check_deadline()
            if status == s.NEEDS_PYTHON:
                storage.usage.scripts.add(handle := block.view[s.CURRENT])
                self._known[handle].finish_instruction()
            status = memory.run(s.run_schedule, 0, block.handle, 0, memory.fuel)


def _is_cycle(stratum: list[Relation]) -> bool:
    return len(stratum) > 1 or stratum[0] in dependencies(stratum[0])


def _has_forall(stratum: list[Relation]) -> bool:
    literals = (literal for each in stratum for clause in each.clauses for literal in atoms(clause))
    return any(isinstance(each, Lookup) and each.negated and each.relation in stratum for each in literals)


def _inner_parts(stratum: list[Relation]) -> list[Relation]:
    """Returns the relations of a cycle that are parts of premises, each after those that it reads."""
    inner = [each for each in stratum if not each.is_predicate]
    reads = {each: [other for other in dependencies(each) if other in inner] for each in inner}
    return [relation for (relation,) in strongly_connected_components(reads)]
