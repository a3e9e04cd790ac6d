"""The rows of relations, with their indexes, in blocks that the kernels can reach."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from expert.datalog.digits import restore_digits
from expert.datalog.vm import storage_kernel as kernel
from expert.datalog.vm.memory import Block, Memory
from expert.datalog.vm.storage_kernel import (
    DELETED_COUNT,
    FIRST_UNREAD,
    INDEXED,
    KEY_COUNT,
    ROW_COUNT,
    ROW_LIMIT,
    VACUUMED,
)
from expert.datalog.vm.sum_kernel import has_two_free_nodes
from expert.errors import LimitError
from expert.operators.base import Array
from expert.util import switches
from expert.values import Codec, plain_number

Codes = NDArray[np.int32]

_FIRST_CAPACITY = 16
_MOST_SAMPLED = 1024


@dataclass(frozen=True)
class Limits:
    facts: int = 20_000_000
    rounds: int = 20_000


class Usage:
    """What the present question has taken, of the work that went through Python."""

    def __init__(self) -> None:
        self.steps: dict[str, int] = defaultdict(int)
        """For each rule."""
        self.rounds: dict[object, int] = defaultdict(int)
        """For each task that counts them."""
        self.scripts: set[int] = set()
        self.least_facts = math.inf
        """The fewest facts that the store was found to hold, which is no less than it began with."""


class Storage:
    """What the tables of one database share.

    A cell is 32 bits. A whole number that fits is its own code, and so is the number that `codec` gives a
    text or a date. Any other number has a negative code.
    """

    def __init__(self, mode: str, limits: Limits) -> None:
        self.memory = Memory(mode)
        self.limits = limits
        self.codec = Codec()
        self.derived: set[Extent] = set()
        self.shared = self.ints(3)
        self.usage = Usage()
        self.invented_size = 0
        """The memory of the numbers and texts that rules have worked out, in binary facts."""
        self._codes: dict[float, int] = {}
        self._numbers = self.floats(0)
        self._make_room(_FIRST_CAPACITY)

    def ints(self, count: int) -> Block:
        return Block(self.memory, np.zeros(count, np.int32))

    def floats(self, count: int) -> Block:
        return Block(self.memory, np.zeros(count))

    def block(self, array: np.ndarray) -> Block:
        return Block(self.memory, array.reshape(-1))

    @property
    def value_count(self) -> int:
        return len(self._codes) + self.codec.size

    @property
    def fact_count(self) -> float:
        """The memory of all that has been derived, in binary facts."""
        count: float = self.invented_size + sum(each.header[ROW_COUNT] * each.weight for each in self.derived)
        return count

    def _make_room(self, count: int) -> None:
        if count > len(self._numbers.array):
            self._numbers = self.block(np.resize(self._numbers.array, 2 * count))
            self.shared.view[kernel.NUMBERS] = self._numbers.number

    def code(self, number: float) -> int:
        if 0 <= number < 2**31 and number == int(number):
            return int(number)
        return self._codes.get(number) or int(self.codes(np.array([number], float))[0])

    @np.errstate(all="ignore")
    def codes(self, numbers: Array) -> Codes:
        """Numbers that are shown alike get one code, and no others do. All must be finite."""
        codes = numbers.astype(np.int32)
        odd = np.flatnonzero((codes != numbers) | (codes < 0))
        if len(odd):
            distinct, positions = np.unique(numbers[odd].astype(float), return_inverse=True)
            shown = np.array(list(map(plain_number, distinct.tolist())), float)
            found, known, before = shown.astype(np.int32), self._codes, len(self._codes)
            rest = (found != shown) | (found < 0)
            self._make_room(before + len(distinct))
            found[rest] = [known.setdefault(number, ~len(known)) for number in shown[rest].tolist()]
            if len(known) > before:
                is_new = ~found >= before
                self._numbers.array[~found[is_new]] = restore_digits(shown[is_new])
            codes[odd] = found[positions]
        return codes

    def numbers(self, codes: Codes) -> Array:
        numbers = codes.astype(float)
        if self._codes:
            odd = codes < 0
            numbers[odd] = self._numbers.array[~codes[odd]]
        return numbers


class Index:
    def __init__(self, extent: Extent, columns: Sequence[int]) -> None:
        self.header = extent.storage.ints(kernel.COLUMNS + len(columns))
        self.header.array[kernel.WIDTH :] = [len(columns), *columns]
        self.older = extent.storage.ints(0)
        self.reset(extent, _FIRST_CAPACITY)

    def reset(self, extent: Extent, keys: int) -> None:
        """Forgets every row, and makes room for this many keys, which is a power of two."""
        self.slots = self.older = extent.storage.ints(0)  # The old ones go before the new ones come.
        self.slots, self.older = extent.storage.ints(2 * keys), extent.storage.ints(extent.capacity)
        self.header.array[: kernel.WIDTH] = (
            self.slots.number,
            self.older.number,
            2 * keys - 1,
            0,
            0,
            extent.capacity,
        )

    def update(self, extent: Extent) -> None:
        header, memory = self.header.view, extent.storage.memory
        if len(self.older.array) < extent.capacity:
            self.older = _resized(extent.storage, self.older, extent.capacity, header[INDEXED])
            header[kernel.OLDER], header[kernel.CHAIN_SIZE] = self.older.number, extent.capacity
        while memory.run(
            kernel.extend_index, extent.header[ROW_COUNT] - header[INDEXED], extent.number, self.header.number
        ):
            # The rest will probably bring new keys as fast as these did.
            expected = header[KEY_COUNT] * min(extent.header[ROW_COUNT] // header[INDEXED], 16)
            self.reset(extent, 1 << max(expected, header[KEY_COUNT]).bit_length())


def _resized(storage: Storage, old: Block, size: int, kept: int) -> Block:
    """Pages that are never written to take no memory, so only what is in use is copied."""
    array = np.zeros(size, old.array.dtype)
    array[:kept] = old.array[:kept]
    return storage.block(array)


class _SumNodes:
    """The nodes of the exact sums in a table of totals. See `sum_kernel`."""

    def __init__(self, extent: Extent) -> None:
        self._partials, self._links = extent.storage.floats(1), extent.storage.ints(1)
        self.reserve(extent)

    def reserve(self, extent: Extent) -> None:
        if has_two_free_nodes(self._links.view):
            return
        storage, old = extent.storage, len(self._links.array)
        new = max(2 * old, _FIRST_CAPACITY)
        self._partials = _resized(storage, self._partials, new, old)
        self._links = _resized(storage, self._links, new, old)
        links = self._links.array
        links[old:-1] = np.arange(old + 1, new)
        links[-1], links[0] = links[0], old
        extent.header[kernel.PARTIALS], extent.header[kernel.LINKS] = (
            self._partials.number,
            self._links.number,
        )


class Extent:
    def __init__(
        self, storage: Storage, arity: int, merge: int, parts: int = 1, has_timestamps: bool = False
    ) -> None:
        self.storage = storage
        self.arity = arity
        self.parts = kernel.SUM_PARTS if merge == kernel.EXACT_SUM else parts
        self.weight = max(1.0, (arity + 2 * self.parts + 6) / 10)
        """The memory of a row, in binary facts."""
        self._watchers: list[tuple[Block, int]] = []
        self._watcher_block: Block | None = None
        self.indexes: dict[tuple[int, ...], Index] = {}
        self._collision_rates: dict[tuple[int, ...], float] = {}
        self._candidates: Extent | None = None
        self._block = storage.ints(kernel.HEADER_SIZE)
        self.number, self.header = self._block.number, self._block.view
        self._block.array[:ROW_COUNT] = arity, merge, self.parts
        self.header[kernel.SHARED] = storage.shared.number
        self._widths = {
            kernel.CELLS: arity,
            kernel.VALUES: self.parts,
            kernel.DELETED_AT: 1,
            kernel.TOMBSTONES: 1,
        }
        self._widths |= {kernel.TIMESTAMPS: 1} if has_timestamps else {}
        self._widths |= {kernel.RESIDUES: 1} if merge in (kernel.CF_SUM, kernel.LOG_SUM) else {}
        self._blocks = {
            field: (storage.floats if field in (kernel.VALUES, kernel.RESIDUES) else storage.ints)(0)
            for field in self._widths
        }
        self.capacity = 0
        self.primary = Index(self, range(arity))
        self.header[kernel.PRIMARY] = self.primary.header.number
        self._resize(_FIRST_CAPACITY)
        self._sums = _SumNodes(self) if merge == kernel.EXACT_SUM else None

    def __len__(self) -> int:
        count: int = self.header[ROW_COUNT] - self.header[DELETED_COUNT]
        return count

    def _resize(self, capacity: int) -> None:
        header, before = self.header, self.capacity
        self.capacity, header[ROW_LIMIT] = capacity, min(capacity, kernel.MAX_ROWS)
        self.primary.reset(self, capacity)
        unused = [] if header[DELETED_COUNT] else [kernel.DELETED_AT, kernel.TOMBSTONES]
        if header[kernel.MERGE] == kernel.CF_SUM and not header[kernel.HAS_VALUES]:
            unused.append(kernel.RESIDUES)
        for field, width in self._widths.items():
            kept = 0 if field in unused else header[ROW_COUNT] * width
            self._blocks[field] = block = _resized(self.storage, self._blocks[field], capacity * width, kept)
            header[field] = block.number
        if header[ROW_COUNT]:
            self.primary.update(self)
        if capacity != before:
            header[kernel.GENERATION] += 1
            self._collision_rates.clear()

    def reserve(self, count: int) -> None:
        """Makes room for so many more rows, and in a table of totals for another term."""
        if self._sums:
            self._sums.reserve(self)
        needed = self.header[ROW_COUNT] + count
        if needed > kernel.MAX_ROWS:
            raise LimitError(f"no predicate can have more than {kernel.MAX_ROWS:,} facts.")
        if needed > self.capacity:
            self._resize(max(1 << (needed - 1).bit_length(), min(4 * self.capacity, 1 << 16)))

    def watch(self, script: Block, position: int) -> None:
        """From now on a change makes due the task at this place."""
        at, block = 2 * len(self._watchers), self._watcher_block
        if block is None or at == len(block.view):
            block = _resized(self.storage, block, 2 * at, at) if block else self.storage.ints(8)
            self._watcher_block, self.header[kernel.WATCHERS] = block, block.number
        block.view[at], block.view[at + 1] = script.number, position
        self._watchers.append((script, position))
        self.header[kernel.WATCHER_COUNT] = len(self._watchers)

    def unwatch(self, scripts: Collection[Block]) -> None:
        self.header[kernel.WATCHER_COUNT] = 0
        watchers, self._watchers = self._watchers, []
        for script, position in watchers:
            if script not in scripts:
                self.watch(script, position)

    def put(self, keys: Block, values: Block, count: int) -> None:
        """Sets rows, or removes them for NaN. `values` is left holding what they were."""
        if self.header[ROW_COUNT] + count > self.header[ROW_LIMIT]:
            self.reserve(count)
        self.storage.memory.run(kernel.put_rows, count, self.number, keys.number, values.number, count, 0)

    @property
    def candidates(self) -> Extent:
        """The rows to work out again. It is made on first use, since most tables never lose a binding."""
        if self._candidates is None:
            self._candidates = Extent(
                self.storage, self.arity, self.header[kernel.MERGE], has_timestamps=True
            )
            self.header[kernel.CANDIDATES] = self._candidates.number
        return self._candidates

    def reserve_for_candidates(self) -> None:
        self.reserve(len(self.candidates))

    def clear(self) -> None:
        cells, values = self.rows()
        self.put(self.storage.block(cells), self.storage.block(np.full(len(values), np.nan)), len(values))

    def index(self, columns: tuple[int, ...]) -> Index:
        if len(columns) == self.arity:
            return self.primary
        index = self.indexes.get(columns) or self.indexes.setdefault(columns, Index(self, columns))
        if index.header.view[INDEXED] < self.header[ROW_COUNT]:
            index.update(self)
        return index

    def _column(self, field: int) -> np.ndarray:
        rows, width = self.header[ROW_COUNT], self._widths[field]
        return self._blocks[field].array[: rows * width].reshape(rows, width)

    def rows(self, columns: tuple[int, ...] = (), keys: Codes | None = None) -> tuple[Codes, Array]:
        """Copies of the living rows with one of these distinct keys in these columns, and of their values."""
        storage = self.storage
        if columns and keys is not None:
            wanted, index = storage.ints(len(keys) * self.arity), self.index(columns)
            wanted.array.reshape(len(keys), self.arity)[:, columns] = keys
            room, count = 0, len(keys) + 64
            while count > room:
                found = storage.ints(room := count)
                blocks = self.number, index.header.number, wanted.number
                count = storage.memory.run(
                    kernel.select_rows, len(keys), *blocks, len(keys), found.number, room
                )
            chosen = found.array[:count]
        else:
            chosen = (self._blocks[kernel.DELETED_AT].array[: self.header[ROW_COUNT]] == 0).nonzero()[0]
        return self._column(kernel.CELLS).take(chosen, 0), self._column(kernel.VALUES)[:, 0].take(chosen)

    def fanout(self, columns: tuple[int, ...]) -> float:
        """About how many rows a row shares these columns with, itself included."""
        if columns not in self._collision_rates:
            cells = self._column(kernel.CELLS)
            size = min(len(cells), _MOST_SAMPLED)
            if size < _FIRST_CAPACITY:
                return 1.0 + size / 8
            if size < len(cells):
                cells = cells[np.unique(np.random.default_rng(0).integers(0, len(cells), size))]
            keys = cells[:, columns] @ (1_000_003 ** np.arange(len(columns)))
            counts = np.unique(keys, return_counts=True)[1]
            chance = (counts * (counts - 1)).sum() / (len(cells) * (len(cells) - 1))
            self._collision_rates[columns] = float(chance)
        return 1.0 + self._collision_rates[columns] * len(self)

    def vacuum(self) -> bool:
        """Lets go of the dead rows, which nothing may still need. If it says so, every moment is void."""
        header = self.header
        if header[VACUUMED] == header[DELETED_COUNT]:
            return False
        header[VACUUMED] = header[DELETED_COUNT]
        if self._candidates is not None and self._candidates.capacity > switches.SMALL_RELATION_ROWS:
            self._candidates._resize(_FIRST_CAPACITY)
        if header[DELETED_COUNT] <= len(self) // 2 + switches.SMALL_RELATION_ROWS // 8:
            return False
        live = self._column(kernel.DELETED_AT)[:, 0] == 0
        for field in self._widths.keys() - {kernel.DELETED_AT, kernel.TOMBSTONES}:
            column = self._column(field)
            column[: len(self)] = column[live]
        header[ROW_COUNT] = header[FIRST_UNREAD] = header[kernel.NOTIFIED] = len(self)
        header[DELETED_COUNT] = header[VACUUMED] = 0
        self._resize(
            min(self.capacity, max(2 << header[ROW_COUNT].bit_length(), switches.SMALL_RELATION_ROWS))
        )
        for index in self.indexes.values():
            index.reset(self, _FIRST_CAPACITY)
        return True
