"""Runs the stages of a clause, computes between them, and keeps it within the limits."""

from math import ceil
from sys import getsizeof

import numpy as np

from expert.deadlines import check_deadline
from expert.errors import LimitError
from expert.interrupts import allow_interrupt
from expert.relations import join_kernel as k
from expert.relations.assembly import Assembly
from expert.relations.blocks import Block
from expert.relations.clauses import Batch
from expert.relations.script_kernel import advance
from expert.relations.table_kernel import INDEXED, MOST_ROWS, ROOM, ROWS

_FIRST_BATCH, _LARGEST_BATCH = 64, 16_384
# A rule may take for ever over few facts. Computing on a binding costs about as much as five steps.
_STEPS_FOR_A_FACT, _STEPS_FOR_A_ROW_READ, _STEPS_FOR_A_BINDING = 25, 250, 5
_FACTS_FOR_A_VALUE, _BYTES_FOR_A_FACT = 5, 10


class Plan:
    def __init__(self, assembly: Assembly) -> None:
        self.number = assembly.blocks[0][0].number
        self._assembly = assembly
        self._store = assembly.store
        self._label = assembly.clause.label
        self._buffers = [self._buffer(place, _FIRST_BATCH) for place in range(len(assembly.computes))]

    def run(self) -> None:
        """Runs it, or finishes it if a script has begun it."""
        for table, index in self._assembly.indexes:
            if index.header.view[INDEXED] < table.header[ROWS]:
                index.update(table)
        self._run_stage(0)

    def _run_stage(self, place: int) -> None:
        memory, number = self._store.memory, self._assembly.blocks[place][0].number
        while status := memory.run(advance, 0, number, 1, patience := memory.patience):
            check_deadline()
            if status == k.RESTING:
                self._count_steps(patience)
            elif status == k.TABLE_FULL:
                self._make_room()
            elif status == k.SUSPECTS_FULL:
                assert self._assembly.output.other is not None
                self._assembly.output.other.reserve(1)
            elif status == k.BUFFER_FULL:
                size = self._flush(place)
                self._buffers[place] = self._buffer(place, min(4 * size, _LARGEST_BATCH))
            else:
                self._flush(place)

    def _count_steps(self, count: int) -> None:
        allow_interrupt()
        store, label = self._store, self._label
        store.effort.steps[label] += count
        limit = store.limits.facts
        excess = store.effort.steps[label] - limit * _STEPS_FOR_A_FACT
        if excess > 0 and excess > sum(map(len, self._assembly.tables)) * _STEPS_FOR_A_ROW_READ:
            raise LimitError(
                f"{label} tries more combinations than the limit of {limit:,} facts allows. "
                "Narrow the rule, or raise max_facts."
            )

    def _spare_facts(self) -> float:
        store, limit = self._store, self._store.limits.facts
        count = store.fact_count
        store.effort.least_facts = min(store.effort.least_facts, count)
        spare = limit - count
        if spare <= 0:
            raise LimitError(
                f"{self._label} takes the derived facts past the limit of {limit:,}. "
                "Narrow the rule, or raise max_facts."
            )
        return spare

    def _make_room(self) -> None:
        table = self._assembly.output.table
        spare = ceil(self._spare_facts() / table.weight)
        table.reserve(1)
        table.header[ROOM] = min(table.capacity, table.header[ROWS] + spare, MOST_ROWS)

    def _flush(self, place: int) -> int:
        """Computes on the buffered bindings, and runs the next stage on them. Returns how many there were."""
        assembly, store = self._assembly, self._store
        code, at = assembly.blocks[place][0].view, assembly.ends[place] + k.AT
        count: int = code[at]
        code[at] = 0
        self._count_steps(count * _STEPS_FOR_A_BINDING)
        values, texts = store.value_count, store.codec.size
        compute, width = assembly.computes[place], len(assembly.registers)
        cells_block, reals_block = self._buffers[place]
        cells = cells_block.array[: count * width].reshape(count, width).T
        reals = reals_block.array[: count * (assembly.real_count + 1)].reshape(count, -1).T
        arguments = [store.numbers(cells[assembly.registers[each]]) for each in compute.arguments]
        taken = [reals[assembly.reals[each] :] for each in compute.reals]
        with np.errstate(all="ignore"):
            certainty, result = compute.function(Batch(arguments, taken, reals[-1], store.codec))
        # An instance that has no parameters at that moment gives NaN, which the kernel takes for the end.
        np.fmax(np.minimum(reals[-1], certainty), -np.inf, out=reals[-1])
        if result is not None:
            undefined = ~np.isfinite(result)
            reals[-1, undefined] = -np.inf
            if compute.into is None:
                cells[assembly.results[place]] = store.codes(np.where(undefined, 0.0, result))
            else:
                reals[assembly.reals[compute.into]] = result
        if fresh := store.value_count - values:
            size = sum(map(getsizeof, store.codec.decode_texts(list(range(texts, store.codec.size)))))
            store.invented += fresh * _FACTS_FOR_A_VALUE + size // _BYTES_FOR_A_FACT
            self._spare_facts()
        assembly.blocks[place + 1][0].view[k.STEPS + k.END] = count
        self._run_stage(place + 1)
        return count

    def _buffer(self, place: int, size: int) -> tuple[Block, Block]:
        assembly = self._assembly
        cells = self._store.ints(size * len(assembly.registers))
        reals = self._store.floats(size * (assembly.real_count + 1))
        writer, reader = assembly.blocks[place][0].view, assembly.blocks[place + 1][0].view
        for code, step in ((writer, assembly.ends[place]), (reader, k.STEPS)):
            code[step + k.TABLE], code[step + k.OTHER], code[step + k.END] = cells.number, reals.number, size
        return cells, reals
