"""Assembles a clause, in a given join order, into plans for `join_kernel`.

A `Compute` splits the steps into stages, with a buffer of bindings between one and the next.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from expert.datalog.clauses import Argument, Clause, Comparison, Compute, Const, Lookup, Scan, is_bound
from expert.datalog.storage import Extent, Index, Storage
from expert.datalog.vm import join_kernel as k
from expert.datalog.vm.memory import Block

_QUEUE_SIZE = 48
_CANDIDATE = object()
"""The name of the register for the row that is being rederived."""


class Access(NamedTuple):
    """How a join reads one atom. Only the driver, its outermost loop, has its `op` given."""

    literal: Scan | Lookup
    extent: Extent
    snapshot: int
    op: int | None = None
    flags: int = 0


class Sink(NamedTuple):
    """Where a join emits its rows."""

    extent: Extent
    flags: int
    other: Extent | None = None
    """When retracting, the head's candidates. When rederiving into those, the head."""


class _Stage:
    """The steps between two buffers. Until they are assembled, registers and reals count from 0."""

    def __init__(self, compute: Compute | None = None) -> None:
        self.before = compute
        self.steps: list[dict[int, int]] = []
        self.operands: list[list[int]] = []
        self.defaults: dict[int, float] = {}

    def add(self, fields: dict[int, int], operands: Sequence[int] = ()) -> None:
        loops = [position for position, step in enumerate(self.steps) if step[k.OP] <= k.PROBE]
        self.steps.append({k.BACKTRACK: loops[-1] if loops else -1, **fields})
        self.operands.append(list(operands))


class AssembledJoin:
    """The blocks of one join, with the registers that its variables were given."""

    def __init__(
        self, clause: Clause, steps: Sequence[Access | Comparison | Compute], sink: Sink, snapshots: Block
    ) -> None:
        self.clause = clause
        self.sink = sink
        self.storage: Storage = sink.extent.storage
        self.indexes: list[tuple[Extent, Index]] = []
        self.extents = [step.extent for step in steps if isinstance(step, Access)]
        self.registers: dict[Argument, int] = {}
        self.reals: dict[Hashable, int] = {}
        self.real_count = 0
        self._bound: set[Argument] = set()
        self.results: list[int] = []
        """For each `Compute`, the register that it binds, or -1."""
        stages = [_Stage()]
        for step in steps:
            if isinstance(step, Access):
                self._read(stages[-1], step)
            elif isinstance(step, Comparison):
                self._compare(stages[-1], step)
            else:
                stages[-1].add({k.OP: k.WRITE_BUFFER})
                stages.append(self._after(step))
        self._emit(stages[-1])
        self.computes = [stage.before for stage in stages[1:] if stage.before]
        self.blocks = [self._assemble(stage, snapshots) for stage in stages]
        """For each stage, its steps and its reals."""
        self.ends = [k.STEPS + (len(stage.steps) - 1) * k.STEP_SIZE for stage in stages]

    def _register(self, argument: Argument) -> int:
        return self.registers.setdefault(argument, len(self.registers))

    def _real(self, name: Hashable, parts: int = 1) -> int:
        if name not in self.reals:
            self.reals[name] = self.real_count
            self.real_count += parts
        return self.reals[name]

    def _read(self, stage: _Stage, access: Access) -> None:
        literal, extent, snapshot, op, flags = access
        columns = tuple(
            position for position, each in enumerate(literal.arguments) if is_bound(each, self._bound)
        )
        operands = []
        for each in literal.arguments:
            operands.append(~self._register(each) if is_bound(each, self._bound) else self._register(each))
            self._bound.add(each)
        fields = {k.EXTENT: extent.handle, k.SNAPSHOT: snapshot}
        if op is None:
            op = k.FIND if len(columns) == extent.arity else k.PROBE if columns else k.SCAN
        if op == k.PROBE:
            self.indexes.append((extent, extent.index(columns)))
            fields[k.INDEX] = extent.index(columns).header.handle
        if isinstance(literal, Lookup):
            flags |= k.OPTIONAL | (k.NEGATED if literal.negated else 0)
            stage.defaults[len(stage.steps)] = literal.default
        if literal.into is not None:
            fields[k.INTO] = self._real(literal.into, extent.parts)
        if flags & (k.WELL_FOUNDED | k.REDERIVING):
            assert self.sink.other is not None
            fields |= {k.OTHER: self.sink.other.handle, k.CANDIDATE: self._register(_CANDIDATE)}
        stage.add(fields | {k.OP: op, k.FLAGS: flags}, operands)

    def _compare(self, stage: _Stage, comparison: Comparison) -> None:
        first, second = comparison.arguments
        if is_bound(first, self._bound) and is_bound(second, self._bound):
            fields = {k.OP: k.COMPARE, k.FLAGS: comparison.orderings, k.EXTENT: self.sink.extent.handle}
        else:
            fields = {k.OP: k.COPY}
            if is_bound(first, self._bound):
                first, second = second, first
        self._bound.add(first)
        stage.add(fields, [self._register(first), self._register(second)])

    def _after(self, compute: Compute) -> _Stage:
        """Returns the stage that goes on from a `Compute`, with its result bound or tested."""
        stage, result = _Stage(compute), compute.binds
        stage.add({k.OP: k.READ_BUFFER})
        for argument in compute.arguments:
            self._register(argument)
        if result is not None and is_bound(result, self._bound):
            self._bound.add(result := object())
            self._compare(stage, Comparison(k.EQUAL, (compute.binds, result)))
        elif result is not None:
            self._bound.add(result)
        elif compute.into is not None:
            self._real(compute.into, 3)
        self.results.append(-1 if result is None else self._register(result))
        return stage

    def _emit(self, stage: _Stage) -> None:
        clause, (extent, flags, other) = self.clause, self.sink
        fields = {k.OP: k.EMIT, k.FLAGS: flags | clause.emit, k.EXTENT: extent.handle}
        if other is not None:
            fields[k.OTHER] = other.handle
        if clause.amount in self.reals:
            fields[k.REAL] = self.reals[clause.amount]
        elif clause.amount is not None:
            fields[k.INTO] = self._register(clause.amount)
        stage.add(fields, [self._register(each) for each in clause.head])

    def _assemble(self, stage: _Stage, snapshots: Block) -> tuple[Block, Block]:
        """Lays out one stage, and returns its plan and its reals."""
        storage, clause, count = self.storage, self.clause, len(stage.steps)
        operands = k.STEPS + count * k.STEP_SIZE
        registers = operands + sum(map(len, stage.operands))
        key, arity = registers + len(self.registers), len(clause.head)
        queue = key + max(map(len, stage.operands))
        # A candidate that has enough support cuts its loops short, so there no row can wait in the queue.
        room = 1 if stage.steps[-1][k.OP] == k.WRITE_BUFFER or self.sink.flags & k.REDERIVING else _QUEUE_SIZE
        defaults = k.CERTAINTIES + count + 1
        first_real = defaults + count
        reals = storage.floats(first_real + self.real_count + 3 * room)
        reals.array[: k.CERTAINTIES + 1] = clause.floor, clause.ceiling, clause.threshold, clause.factor, 1.0
        code = [0, 1, reals.handle, snapshots.handle, registers, len(self.registers), self.real_count, key]
        code += [k.STEPS + (count - 1) * k.STEP_SIZE, queue, first_real + self.real_count, room, 0, 0]
        for position, (step, own) in enumerate(zip(stage.steps, stage.operands, strict=True)):
            op = step[k.OP]
            step[k.OPERANDS], operands = operands, operands + len(own)
            if k.INTO in step:
                step[k.INTO] += registers if op == k.EMIT else first_real
            if k.REAL in step or op in (k.WRITE_BUFFER, k.READ_BUFFER):
                step[k.REAL] = step.get(k.REAL, 0) + first_real
            if k.CANDIDATE in step:
                step[k.CANDIDATE] += registers
            if position in stage.defaults:
                step[k.REAL], reals.view[defaults + position] = defaults + position, stage.defaults[position]
            code += [step.get(field, 0) for field in range(k.STEP_SIZE)]
        code += [
            each + registers if each >= 0 else each - registers for own in stage.operands for each in own
        ]
        code += [
            storage.code(storage.codec.encode(each.value)) if type(each) is Const else 0
            for each in self.registers
        ]
        block = storage.ints(queue + room * (arity + 1))
        block.array[: len(code)] = code
        return block, reals
