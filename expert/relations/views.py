"""The tables of one recipe, the script that keeps them up to date, and routes through several scripts."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from expert.cycles import components
from expert.deadlines import check_deadline
from expert.interrupts import allow_interrupt
from expert.relations import script_kernel as s
from expert.relations import upkeep
from expert.relations.blocks import Block
from expert.relations.clauses import Lookup, Relation, readers
from expert.relations.demand import Call, Recipe, reads_of
from expert.relations.passes import Instruction
from expert.relations.storage import Effort, Store, Table
from expert.relations.table_kernel import FIRST_DUE, GREATEST
from expert.relations.upkeep import Task


class View:
    """Its script always runs the first task that is due, and those of its sources come before its own.

    So whatever a task reads is complete, for all that is wanted of it.
    """

    def __init__(
        self, recipe: Recipe, store: Store, given: Callable[[Relation], Table], sources: Mapping[Call, View]
    ) -> None:
        self.recipe = recipe
        self.sources = list(sources.values())
        """The views that it borrows from."""
        self.tables: dict[Relation, Table] = {}
        for call in recipe.borrowed:
            copy, wanted = recipe.copies[call]
            self.tables[copy], keys = (
                sources[call].tables_for(call) if call in sources else (given(call[0]), None)
            )
            if wanted and keys is not None:
                self.tables[wanted] = keys
        records = [wanted for _, wanted in recipe.copies.values() if wanted]
        own = {each: Table(store, each.arity, GREATEST) for each in records if each not in self.tables}
        self.keeps_keys = bool(own)
        """Whether it goes on deriving what earlier questions wanted."""
        for unit in recipe.units:
            own |= {each: Table(store, each.arity, each.kind, dated=_is_cycle(unit)) for each in unit}
        self.own = list(own.values())
        store.derived.update(self.own)
        self.tables |= own
        lasting = {self.tables[each] for each in records}
        self._tasks = [task for unit in recipe.units for task in self._tasks_for(unit, lasting)]
        self._instructions: list[Instruction] = []
        self.script = self._assemble(store, [view for (_, bound), view in sources.items() if bound])

    def tables_for(self, call: Call) -> tuple[Table, Table | None]:
        """The one with the answers, and the one in which to put the keys that are wanted."""
        copy, wanted = self.recipe.copies[call]
        return self.tables[copy], self.tables[wanted] if wanted else None

    def _tasks_for(self, unit: list[Relation], lasting: Collection[Table]) -> list[Task]:
        """The `lasting` tables never lose rows."""
        tables, wants = self.tables, self.recipe.wants
        wanting = [upkeep.growth(clause, wanted, tables) for each in unit for wanted, clause in wants[each]]
        if not _is_cycle(unit):
            return [*wanting, upkeep.plain(unit[0], tables)]
        parts = [upkeep.plain(each, tables) for each in _inner_parts(unit)] if _has_forall(unit) else None
        if parts is None:
            taking, growths = upkeep.shrinking(unit, tables)
        else:
            taking, growths = upkeep.restart([each for each in unit if each.is_named], parts, tables)
        taking = taking._replace(watched=[table for table in taking.watched if table not in lasting])
        return [taking, *(parts or ()), *wanting, *growths]

    def _assemble(self, store: Store, asked: Sequence[View]) -> Block:
        """Every task starts as due."""
        start, instructions, places = s.ASKED + len(asked), self._instructions, []
        for task in self._tasks:
            places.append(start + len(instructions) * s.SIZE)
            instructions += [Instruction(s.TASK, jump=len(task.instructions) + 1), *task.instructions]
        code = [0] * s.ASKED + [view.script.number for view in asked]
        code[FIRST_DUE] = code[s.START] = code[s.AT] = start
        code[s.END] = start + len(instructions) * s.SIZE
        for op, subject, needs, driver, slot, jump, _ in [*instructions, Instruction(s.TASK, jump=0)]:
            code += 1, op, subject, needs, driver, slot, jump * s.SIZE, 0, 0
        script = store.block(np.array(code, np.int32))
        for task, place in zip(self._tasks, places, strict=True):
            for table in set(task.watched):
                table.watch(script, place)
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
        at = code[s.AT] - s.SIZE
        rest = self._instructions[(at - code[s.START]) // s.SIZE].rest
        if rest and (plan := rest()):
            code[at + s.PLAN], code[at + s.MADE] = plan

    def skip_to_now(self) -> None:
        """For when nothing is due, and the rows of the tables may have moved."""
        for task in self._tasks:
            for passes in task.passes:
                passes.skip()


class Route:
    """Views in an order in which to bring them up to date. `known` has them and their sources by script."""

    def __init__(self, store: Store, views: Sequence[View], known: Mapping[int, View]) -> None:
        self.views = views
        self._store, self._known = store, known
        self._block = store.block(
            np.array([0, 0, len(views), *(view.script.number for view in views)], np.int32)
        )

    def run(self) -> None:
        store, block = self._store, self._block
        memory = store.memory
        status = memory.run(s.advance, 0, block.number, 0, memory.patience)
        if status:
            store.effort = Effort()
        while status:
            allow_interrupt()
            check_deadline()
            if status == s.STUCK:
                store.effort.scripts.add(number := block.view[s.CURRENT])
                self._known[number].finish_instruction()
            status = memory.run(s.advance, 0, block.number, 0, memory.patience)


def _is_cycle(unit: list[Relation]) -> bool:
    return len(unit) > 1 or unit[0] in reads_of(unit[0])


def _has_forall(unit: list[Relation]) -> bool:
    literals = (literal for each in unit for clause in each.clauses for literal in readers(clause))
    return any(isinstance(each, Lookup) and each.negated and each.relation in unit for each in literals)


def _inner_parts(unit: list[Relation]) -> list[Relation]:
    """The relations of a cycle that stand for parts of premises, each after those that it reads."""
    inner = [each for each in unit if not each.is_named]
    order = components({each: [other for other in reads_of(each) if other in inner] for each in inner})
    return [relation for (relation,) in order]
