"""The tables of one recipe, the script that keeps them up to date, and routes through several scripts."""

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
from expert.util.interrupts import allow_interrupt
from expert.util.scc import strongly_connected_components


class View:
    """Its script always runs the first task that is due, and those of its sources come before its own.

    So whatever a task reads is complete, for all that is wanted of it.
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
        """The views that it borrows from."""
        self.extents: dict[Relation, Extent] = {}
        for call in definition.imports:
            copy, magic = definition.adorned[call]
            self.extents[copy], keys = (
                sources[call].extents_for(call) if call in sources else (given(call[0]), None)
            )
            if magic and keys is not None:
                self.extents[magic] = keys
        magic_relations = [magic for _, magic in definition.adorned.values() if magic]
        own = {
            each: Extent(storage, each.arity, MAXIMUM) for each in magic_relations if each not in self.extents
        }
        self.keeps_keys = bool(own)
        """Whether it goes on deriving what earlier questions wanted."""
        for stratum in definition.strata:
            own |= {
                each: Extent(storage, each.arity, each.kind, has_timestamps=_is_cycle(stratum))
                for each in stratum
            }
        self.own = list(own.values())
        storage.derived.update(self.own)
        self.extents |= own
        lasting = {self.extents[each] for each in magic_relations}
        self._tasks = [task for stratum in definition.strata for task in self._tasks_for(stratum, lasting)]
        self._instructions: list[Instruction] = []
        self.script = self._assemble(storage, [view for (_, bound), view in sources.items() if bound])

    def extents_for(self, call: Call) -> tuple[Extent, Extent | None]:
        """The one with the answers, and the one in which to put the keys that are wanted."""
        copy, magic = self.definition.adorned[call]
        return self.extents[copy], self.extents[magic] if magic else None

    def _tasks_for(self, stratum: list[Relation], lasting: Collection[Extent]) -> list[Task]:
        """The `lasting` tables never lose rows."""
        extents, wants = self.extents, self.definition.magic_clauses
        demands = [
            maintenance.insertion_task(clause, magic, extents)
            for each in stratum
            for magic, clause in wants[each]
        ]
        if not _is_cycle(stratum):
            return [*demands, maintenance.non_recursive_task(stratum[0], extents)]
        parts = (
            [maintenance.non_recursive_task(each, extents) for each in _inner_parts(stratum)]
            if _has_forall(stratum)
            else None
        )
        if parts is None:
            deletion, insertions = maintenance.deletion_tasks(stratum, extents)
        else:
            deletion, insertions = maintenance.recomputation_tasks(
                [each for each in stratum if each.is_predicate], parts, extents
            )
        deletion = deletion._replace(watched=[extent for extent in deletion.watched if extent not in lasting])
        return [deletion, *(parts or ()), *demands, *insertions]

    def _assemble(self, storage: Storage, asked: Sequence[View]) -> Block:
        """Every task starts as due."""
        start, instructions, positions = s.SOURCES + len(asked), self._instructions, []
        for task in self._tasks:
            positions.append(start + len(instructions) * s.INSTRUCTION_SIZE)
            instructions += [Instruction(s.TASK, jump=len(task.instructions) + 1), *task.instructions]
        code = [0] * s.SOURCES + [view.script.number for view in asked]
        code[FIRST_DUE] = code[s.START] = code[s.PC] = start
        code[s.END] = start + len(instructions) * s.INSTRUCTION_SIZE
        for op, subject, needs, driver, slot, jump, _ in [*instructions, Instruction(s.TASK, jump=0)]:
            code += 1, op, subject, needs, driver, slot, jump * s.INSTRUCTION_SIZE, 0, 0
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
        """How many times the database has been tidied since it was last on a route."""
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

    def skip_to_now(self) -> None:
        """For when nothing is due, and the rows of the tables may have moved."""
        for task in self._tasks:
            for delta_rules in task.delta_rules:
                delta_rules.skip_to_now()


class Schedule:
    """Views in an order in which to bring them up to date. `known` has them and their sources by script."""

    def __init__(self, storage: Storage, views: Sequence[View], known: Mapping[int, View]) -> None:
        self.views = views
        self._storage, self._known = storage, known
        self._block = storage.block(
            np.array([0, 0, len(views), *(view.script.number for view in views)], np.int32)
        )

    def run(self) -> None:
        storage, block = self._storage, self._block
        memory = storage.memory
        status = memory.run(s.run_schedule, 0, block.number, 0, memory.fuel)
        if status:
            storage.usage = Usage()
        while status:
            allow_interrupt()
            check_deadline()
            if status == s.NEEDS_PYTHON:
                storage.usage.scripts.add(number := block.view[s.CURRENT])
                self._known[number].finish_instruction()
            status = memory.run(s.run_schedule, 0, block.number, 0, memory.fuel)


def _is_cycle(stratum: list[Relation]) -> bool:
    return len(stratum) > 1 or stratum[0] in dependencies(stratum[0])


def _has_forall(stratum: list[Relation]) -> bool:
    literals = (literal for each in stratum for clause in each.clauses for literal in atoms(clause))
    return any(isinstance(each, Lookup) and each.negated and each.relation in stratum for each in literals)


def _inner_parts(stratum: list[Relation]) -> list[Relation]:
    """The relations of a cycle that stand for parts of premises, each after those that it reads."""
    inner = [each for each in stratum if not each.is_predicate]
    order = strongly_connected_components(
        {each: [other for other in dependencies(each) if other in inner] for each in inner}
    )
    return [relation for (relation,) in order]
