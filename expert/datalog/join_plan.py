"""Runs the stages of an assembled join, with its `Compute`s between them, and enforces the limits."""

from math import ceil
from sys import getsizeof

import numpy as np

from expert.datalog.assembler import AssembledJoin
from expert.datalog.clauses import BindingBatch
from expert.datalog.vm import join_kernel as k
from expert.datalog.vm.memory import Block
from expert.datalog.vm.script_kernel import run_schedule
from expert.datalog.vm.storage_kernel import MAX_ROWS, ROW_COUNT, ROW_LIMIT
from expert.errors import LimitError
from expert.operators.double_double import DoubleDouble, heads, parts_of
from expert.util.deadlines import check_deadline

_FIRST_BATCH, _LARGEST_BATCH = 64, 16_384
# A rule may take for ever over few facts. Computing on a binding costs about as much as five steps.
_STEPS_FOR_A_FACT, _STEPS_FOR_A_ROW_READ, _STEPS_FOR_A_BINDING = 25, 250, 5
_FACTS_FOR_A_VALUE, _BYTES_FOR_A_FACT = 5, 10


class JoinPlan:
    """A join that is ready to run, with a buffer of bindings for each `Compute`."""

    def __init__(self, join: AssembledJoin) -> None:
        self.handle = join.blocks[0][0].handle
        self._join = join
        self._storage = join.storage
        self._label = join.clause.label
        self._buffers = [self._buffer(position, _FIRST_BATCH) for position in range(len(join.computes))]

    def run(self) -> None:
        """Runs the join, or finishes it if a script has begun it."""
        for extent, index in self._join.indexes:
            index.update(extent)
        self._run_stage(0)

    def _run_stage(self, position: int) -> None:
        memory, handle = self._storage.memory, self._join.blocks[position][0].handle
        while status := memory.run(run_schedule, 0, handle, 1, fuel := memory.fuel):
            check_deadline()
            if status == k.OUT_OF_FUEL:
                self._count_steps(fuel)
            elif status == k.EXTENT_FULL:
                self._make_room()
            elif status == k.CANDIDATES_FULL:
                assert self._join.sink.other is not None
                self._join.sink.other.reserve(1)
            elif status == k.BUFFER_FULL:
                size = self._flush(position)
                self._buffers[position] = self._buffer(position, min(4 * size, _LARGEST_BATCH))
            else:
                self._flush(position)

    def _count_steps(self, count: int) -> None:
        storage, label = self._storage, self._label
        storage.usage.steps[label] += count
        limit = storage.limits.facts
        excess = storage.usage.steps[label] - limit * _STEPS_FOR_A_FACT
        if excess > 0 and excess > sum(map(len, self._join.extents)) * _STEPS_FOR_A_ROW_READ:
            raise LimitError(
                f"{label} tries more combinations than the limit of {limit:,} facts allows. "
                "Narrow the rule, or raise max_facts."
            )

    def _spare_facts(self) -> float:
        """Returns how many more facts the limit allows, and raises if there are none."""
        storage, limit = self._storage, self._storage.limits.facts
        count = storage.fact_count
        storage.usage.least_facts = min(storage.usage.least_facts, count)
        spare = limit - count
        if spare <= 0:
            raise LimitError(
                f"{self._label} takes the derived facts past the limit of {limit:,}. "
                "Narrow the rule, or raise max_facts."
            )
        return spare

    def _make_room(self) -> None:
        extent = self._join.sink.extent
        spare = ceil(self._spare_facts() / extent.weight)
        extent.reserve(1)
        extent.header[ROW_LIMIT] = min(extent.capacity, extent.header[ROW_COUNT] + spare, MAX_ROWS)

    def _flush(self, position: int) -> int:
        """Computes on the buffered bindings, and runs the next stage on them. Returns how many there were."""
        join, storage = self._join, self._storage
        code, at = join.blocks[position][0].view, join.ends[position] + k.CURSOR
        count: int = code[at]
        code[at] = 0
        self._count_steps(count * _STEPS_FOR_A_BINDING)
        values, texts = storage.value_count, storage.codec.size
        compute, width = join.computes[position], len(join.registers)
        cells_block, reals_block = self._buffers[position]
        cells = cells_block.array[: count * width].reshape(count, width).T
        reals = reals_block.array[: count * (join.real_count + 1)].reshape(count, -1).T
        arguments = [storage.exact_numbers(cells[join.registers[each]]) for each in compute.arguments]
        taken = [reals[join.reals[each] :] for each in compute.reals]
        batch = BindingBatch(arguments, taken, reals[-1], storage.codec, storage.lock)
        with np.errstate(all="ignore"):
            certainty, result = compute.function(batch)
        # An instance that has no parameters as yet gives NaN, which the kernel takes for the end.
        np.fmax(np.minimum(reals[-1], certainty), -np.inf, out=reals[-1])
        if result is not None:
            if (undefined := ~np.isfinite(result)).any():
                reals[-1, undefined], result = -np.inf, np.where(undefined, 0.0, result)
            if compute.into is not None:
                for at, part in enumerate(parts_of(result), join.reals[compute.into]):
                    reals[at] = part
            elif compute.is_exact and isinstance(result, DoubleDouble):
                cells[join.results[position]] = storage.exact_codes(result)
            else:
                cells[join.results[position]] = storage.codes(heads(result))
        if fresh := storage.value_count - values:
            size = sum(map(getsizeof, storage.codec.decode_texts(list(range(texts, storage.codec.size)))))
            storage.invented_size += fresh * _FACTS_FOR_A_VALUE + size // _BYTES_FOR_A_FACT
            self._spare_facts()
        join.blocks[position + 1][0].view[k.STEPS + k.END] = count
        self._run_stage(position + 1)
        return count

    def _buffer(self, position: int, size: int) -> tuple[Block, Block]:
        """Makes the buffer after a stage, and points that stage and the next at it."""
        join = self._join
        cells = self._storage.ints(size * len(join.registers))
        reals = self._storage.floats(size * (join.real_count + 1))
        writer, reader = join.blocks[position][0].view, join.blocks[position + 1][0].view
        for code, step in ((writer, join.ends[position]), (reader, k.STEPS)):
            code[step + k.EXTENT], code[step + k.OTHER], code[step + k.END] = cells.handle, reals.handle, size
        return cells, reals
