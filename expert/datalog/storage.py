"""Holds the rows of relations, with their indexes, in blocks that the kernels can reach."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert.datalog.digits import is_short, restore_digits
from expert.datalog.vm import storage_kernel as kernel
from expert.datalog.vm.memory import Block, Memory
from expert.datalog.vm.storage_kernel import DELETED_COUNT, INDEXED, KEY_COUNT, ROW_COUNT, ROW_LIMIT, VACUUMED
from expert.datalog.vm.sum_kernel import has_free_nodes
from expert.errors import LimitError
from expert.operators.base import Array
from expert.operators.double_double import DoubleDouble, comparable, parts_of, plain_if_whole
from expert.operators.double_double_kernel import SETTLED
from expert.util import switches
from expert.util.forking import data_lock
from expert.util.interrupts import UNINTERRUPTED
from expert.values import Codec, plain_number

Codes = NDArray[np.int32]

_FIRST_CAPACITY = 16
_MOST_SAMPLED = 1024
_MOST_ROOM_TO_KEEP = 1 << 18
_MOST_DIRECT_SLOTS_FOR_A_KEY = 4
_COUNTS_AND_FLAGS = (
    *(ROW_COUNT, DELETED_COUNT, VACUUMED, kernel.FIRST_UNREAD, kernel.BLANK_COUNT, kernel.NOTIFIED),
    *(kernel.HAS_VALUES, kernel.HAS_UNCERTAIN, kernel.DELETED_MARK, kernel.MAY_REDERIVE),
)


@dataclass(frozen=True)
class Limits:
    """The most facts that may be derived, and the most rounds in which a recursion may invent values."""

    facts: int = 20_000_000
    rounds: int = 20_000


class Usage:
    """The work of the present query, to hold against the limits. Only what reaches Python counts."""

    def __init__(self) -> None:
        self.steps: dict[str, int] = defaultdict(int)
        """The steps of joins, by the label of the rule."""
        self.rounds: dict[object, int] = defaultdict(int)
        """The rounds of each task that counts them."""
        self.scripts: set[int] = set()
        self.least_facts = math.inf
        """The fewest facts that the storage was found to hold, which is no less than it began with."""


class Storage:
    """What the extents of one database share: memory, a lock, limits, and the codes of values.

    A cell is 32 bits. A whole number that fits is its own code, and so is the number that `codec` gives a
    text or a date. Any other number has a negative code. A fact's number is identified by its 15 digits.
    An exact variable's number has the same code if a fact could hold it, and otherwise one of its own.
    """

    def __init__(self, mode: str, limits: Limits) -> None:
        self.memory = Memory(mode)
        self.lock = data_lock()
        self.limits = limits
        self.codec = Codec()
        self.derived: set[Extent] = set()
        self.shared = self.ints(4)
        self.usage = Usage()
        self.invented_size = 0
        """The memory of the numbers and texts that rules have worked out, in facts of two columns."""
        self._codes: dict[Any, int] = {}
        """By a fact's 15 digits, or else by a head, a tail and an error."""
        self.no_ints, self.no_floats = self.ints(0), self.floats(0)
        self._numbers = self._parts = self.no_floats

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
        """The memory of all that has been derived, in facts of two columns."""
        count: float = self.invented_size + sum(each.header[ROW_COUNT] * each.weight for each in self.derived)
        return count

    def _interned(
        self, keys: list[Any], work_out: Callable[[Array], tuple[Array, DoubleDouble]]
    ) -> list[int]:
        """Returns the code of each key. `work_out` gives the 15 digits and the numbers for new keys."""
        known, before = self._codes, len(self._codes)
        if fresh := dict.fromkeys(filterfalse(known.__contains__, keys)):
            if (end := before + len(fresh)) > len(self._numbers.array):
                with UNINTERRUPTED:
                    self._numbers = self.block(np.resize(self._numbers.array, 2 * end))
                    self._parts = self.block(np.resize(self._parts.array, 6 * end))
                    self.shared.array[kernel.NUMBERS :] = self._numbers.handle, self._parts.handle
            # The numbers are stored before they get codes, so that Ctrl-C between the two does no harm.
            self._numbers.array[before:end], numbers = work_out(np.array(list(fresh)))
            self._parts.array.reshape(-1, 3).T[:, before:end] = parts_of(numbers)
            known.update(zip(fresh, range(~before, ~end, -1), strict=True))
        return list(map(known.__getitem__, keys))

    def code(self, number: float) -> int:
        if 0 <= number < 2**31 and number == int(number):
            return int(number)
        return self._codes.get(number) or int(self.codes(np.array([number], float))[0])

    def few_codes(self, numbers: Array) -> list[int]:
        """Returns what `codes` does, without numpy if all the numbers are small and whole."""
        listed = numbers.tolist()
        if all([0 <= each < 2**31 and each % 1 == 0 for each in listed]):  # noqa: C419
            return [*map(int, listed)]
        return self.codes(numbers).tolist() if len(listed) > 1 else [self.code(*listed)]

    @np.errstate(all="ignore")
    def codes(self, numbers: Array) -> Codes:
        """Returns the codes of finite numbers. Those that agree to 15 digits get one code."""
        codes = numbers.astype(np.int32)
        odd = np.flatnonzero((codes != numbers) | (codes < 0))
        if len(odd):
            distinct, positions = np.unique(numbers[odd].astype(float), return_inverse=True)
            shown = np.array(list(map(plain_number, distinct.tolist())), float)
            found = shown.astype(np.int32)
            rest = (found != shown) | (found < 0)
            found[rest] = self._interned(shown[rest].tolist(), lambda fresh: (fresh, restore_digits(fresh)))
            codes[odd] = found[positions]
        return codes

    def exact_code(self, parts: tuple[float, float, float]) -> int:
        if parts[1:] == (0, 0) and parts[0] % 1 == 0 and abs(parts[0]) < 2**31:
            return self.code(parts[0])
        return self._codes.get(parts) or int(self.exact_codes(DoubleDouble(*np.array([parts]).T))[0])

    @np.errstate(all="ignore")
    def exact_codes(self, numbers: DoubleDouble) -> Codes:
        """Returns codes that keep all the digits of finite numbers. A short approximate one is exact."""
        numbers = numbers.with_shown_heads()
        codes = self.codes(numbers.head)
        held = self._exact_numbers(codes)
        is_held = (comparable(numbers, held)[0] == 0) & (held.error >= 0) & (numbers.error < SETTLED)
        if (is_approximate := numbers.error < 0).any():
            is_same = (held.error < 0) & (held.tail == numbers.tail)
            is_held = np.where(is_approximate, is_short(numbers.head) | is_same, is_held)
        if len(rest := np.flatnonzero(~is_held)):
            keys = list(zip(*(part.tolist() for part in parts_of(numbers[rest])), strict=True))
            codes[rest] = self._interned(
                keys, lambda fresh: (self.numbers(self.codes(fresh[:, 0])), DoubleDouble(*fresh.T))
            )
        return codes

    def numbers(self, codes: Codes) -> Array:
        """Returns the numbers to 15 digits."""
        numbers = codes.astype(float)
        if self._codes:
            odd = codes < 0
            numbers[odd] = self._numbers.array[~codes[odd]]
        return numbers

    def exact_numbers(self, codes: Codes) -> Any:
        """Returns the numbers in full: as a plain array if they are whole, and else as a `DoubleDouble`."""
        if not (self._codes and np.count_nonzero(codes < 0)):
            return codes.astype(float)
        return plain_if_whole(self._exact_numbers(codes))

    def _exact_numbers(self, codes: Codes) -> DoubleDouble:
        parts, odd = np.zeros((3, len(codes))), np.flatnonzero(codes < 0)
        parts[0] = codes
        parts[:, odd] = self._parts.array.reshape(-1, 3).take(~codes.take(odd), 0).T
        return DoubleDouble(*parts)


class Index:
    """A hash index on some columns of an extent. Only the primary one is always up to date."""

    def __init__(self, extent: Extent, columns: Sequence[int]) -> None:
        self._columns = columns
        self.header = extent.storage.ints(kernel.COLUMNS + len(columns))
        self.header.array[kernel.WIDTH :] = [len(columns), *columns]
        self.reset(extent, _FIRST_CAPACITY)

    def reset(self, extent: Extent, keys: int) -> None:
        """Forgets every row, and makes room for this many keys, which is a power of two."""
        self.slots = self.older = extent.storage.no_ints  # The old ones go before the new ones come.
        bits = self._direct_bits(extent, keys)
        self.slots = extent.storage.ints(2 * keys + (bits and 1 << bits * len(self._columns)))
        self.older = extent.storage.ints(extent.capacity)
        fields = self.slots.handle, self.older.handle, 2 * keys - 1, 0, 0, extent.capacity, bits
        self.header.array[: kernel.WIDTH] = fields

    def _direct_bits(self, extent: Extent, keys: int) -> int:
        """Returns the bits that the codes so far need, or 0 if a slot for each such key is too many."""
        if keys < switches.SMALLEST_DIRECT_INDEX or not extent.header[ROW_COUNT] or extent.is_candidates:
            return 0
        cells = extent.column(kernel.CELLS).view(np.uint32)
        bits = max((int(cells[:, column].max()).bit_length() for column in self._columns), default=0)
        return bits if 1 << bits * len(self._columns) <= _MOST_DIRECT_SLOTS_FOR_A_KEY * keys else 0

    def update(self, extent: Extent) -> None:
        """Indexes the rows that have been added since the last time."""
        header, memory, rows = self.header.view, extent.storage.memory, extent.header[ROW_COUNT]
        if header[INDEXED] == rows:
            return
        with UNINTERRUPTED:
            if len(self.older.array) < extent.capacity:
                self.older = _resized(extent.storage, self.older, extent.capacity, header[INDEXED])
                header[kernel.OLDER], header[kernel.CHAIN_SIZE] = self.older.handle, extent.capacity
            while memory.run(kernel.extend_index, rows - header[INDEXED], extent.handle, self.header.handle):
                # The rest will probably bring new keys as fast as these did.
                expected = header[KEY_COUNT] * min(rows // header[INDEXED], 16)
                self.reset(extent, 1 << max(expected, header[KEY_COUNT]).bit_length())


def _resized(storage: Storage, old: Block, size: int, kept: int) -> Block:
    """Returns a larger copy. Only the first `kept` items are copied, since unwritten pages take no memory."""
    array = np.zeros(size, old.array.dtype)
    array[:kept] = old.array[:kept]
    return storage.block(array)


class _SumNodes:
    """The pool of list nodes for an extent's exact sums. See `sum_kernel`."""

    def __init__(self, extent: Extent) -> None:
        self._partials, self._links = extent.storage.floats(1), extent.storage.ints(1)
        self.reserve(extent)

    def reserve(self, extent: Extent) -> None:
        if has_free_nodes(self._links.view):
            return
        storage, old = extent.storage, len(self._links.array)
        new = max(2 * old, _FIRST_CAPACITY)
        self._partials = _resized(storage, self._partials, new, old)
        self._links = _resized(storage, self._links, new, old)
        links = self._links.array
        links[old:-1] = np.arange(old + 1, new)
        links[-1], links[0] = links[0], old
        extent.header[kernel.PARTIALS] = self._partials.handle
        extent.header[kernel.LINKS] = self._links.handle


class Extent:
    """The rows of one relation, with their indexes. `storage_kernel` has the layout."""

    def __init__(
        self, storage: Storage, arity: int, merge: int, parts: int = 1, has_timestamps: bool = False
    ) -> None:
        self.storage = storage
        self.arity, self.merge = arity, merge
        self.parts = kernel.SUM_PARTS if merge == kernel.EXACT_SUM else parts
        self.weight = max(1.0, (arity + 2 * self.parts + 6) / 10)
        """The memory of a row, in facts of two columns."""
        self._watchers: list[tuple[Block, int]] = []
        self._watcher_block: Block | None = None
        self.indexes: dict[tuple[int, ...], Index] = {}
        self._collision_rates: dict[tuple[int, ...], float] = {}
        self._candidates: Extent | None = None
        self.is_candidates = False
        """Whether these are another extent's candidates, whose index a script empties by their hashes."""
        self._block = storage.ints(kernel.HEADER_SIZE)
        self.handle, self.header = self._block.handle, self._block.view
        self._block.array[:ROW_COUNT] = arity, merge, self.parts
        self.header[kernel.SHARED] = storage.shared.handle
        self._widths = {kernel.CELLS: arity, kernel.VALUES: self.parts}
        self._widths |= {kernel.DELETED_AT: 1, kernel.TOMBSTONES: 1}
        self._widths |= {kernel.TIMESTAMPS: 1} if has_timestamps else {}
        self._widths |= {kernel.RESIDUES: 1} if merge in (kernel.CF_SUM, kernel.LOG_SUM) else {}
        self._blocks = {
            field: storage.no_floats if field in (kernel.VALUES, kernel.RESIDUES) else storage.no_ints
            for field in self._widths
        }
        self.capacity = 0
        self.primary = Index(self, range(arity))
        self.header[kernel.PRIMARY] = self.primary.header.handle
        self._resize(_FIRST_CAPACITY)
        self._sums = _SumNodes(self) if merge == kernel.EXACT_SUM else None

    def __len__(self) -> int:
        count: int = self.header[ROW_COUNT] - self.header[DELETED_COUNT]
        return count

    def _resize(self, capacity: int) -> None:
        header, before = self.header, self.capacity
        self.capacity, header[ROW_LIMIT] = capacity, min(capacity, kernel.MAX_ROWS)
        self.primary.reset(self, 1 << (capacity - 1).bit_length())
        unused = [] if header[DELETED_COUNT] else [kernel.DELETED_AT, kernel.TOMBSTONES]
        if self.merge == kernel.CF_SUM and not header[kernel.HAS_VALUES]:
            unused.append(kernel.RESIDUES)
        for field, width in self._widths.items():
            kept = 0 if field in unused else header[ROW_COUNT] * width
            self._blocks[field] = block = _resized(self.storage, self._blocks[field], capacity * width, kept)
            header[field] = block.handle
        self.primary.update(self)
        if capacity != before:
            header[kernel.GENERATION] += 1
            self._collision_rates.clear()

    def reserve(self, count: int) -> None:
        """Makes room for so many more rows, and with exact sums for another term."""
        if self._sums:
            self._sums.reserve(self)
        needed = self.header[ROW_COUNT] + count
        if needed > kernel.MAX_ROWS:
            raise LimitError(f"no predicate can have more than {kernel.MAX_ROWS:,} facts.")
        if needed > self.capacity:
            doubled = max(1 << (needed - 1).bit_length(), min(4 * self.capacity, 1 << 20))
            # Room past the limit on facts would only use up address space.
            allowed = int(self.storage.limits.facts / self.weight) + (1 << 16)
            with UNINTERRUPTED:
                self._resize(min(doubled, allowed) if needed <= allowed else doubled)

    def watch(self, script: Block, position: int) -> None:
        """From now on, a change makes due the task at this position of the script."""
        at, block = 2 * len(self._watchers), self._watcher_block
        if block is None or at == len(block.view):
            block = _resized(self.storage, block, 2 * at, at) if block else self.storage.ints(8)
            self._watcher_block, self.header[kernel.WATCHERS] = block, block.handle
        block.view[at], block.view[at + 1] = script.handle, position
        self._watchers.append((script, position))
        self.header[kernel.WATCHER_COUNT] = len(self._watchers)

    def unwatch(self, scripts: Collection[Block]) -> None:
        self.header[kernel.WATCHER_COUNT] = 0
        watchers, self._watchers = self._watchers, []
        for script, position in watchers:
            if script not in scripts:
                self.watch(script, position)

    def read(self, key: Block, value: Block) -> float:
        """Returns the value of one row, or NaN. `value` is scratch space."""
        value.view[0] = math.inf  # No row falls to this, so none is deleted.
        self.storage.memory.run(kernel.put_rows, 1, self.handle, key.handle, value.handle, 1, 1)
        found: float = value.view[0]
        return found

    def values_at(self, keys: Codes) -> Array:
        """Does `read` for many rows."""
        cells = self.storage.block(np.ascontiguousarray(keys))
        values = self.storage.block(np.full(len(keys), math.inf))
        self.storage.memory.run(
            kernel.put_rows, len(keys), self.handle, cells.handle, values.handle, len(keys), 1
        )
        return values.array

    def put(self, keys: Block, values: Block, count: int) -> None:
        """Sets rows, or deletes them for NaN. `values` is left holding what they were."""
        if self.header[ROW_COUNT] + count > self.header[ROW_LIMIT]:
            self.reserve(count)
        blocks = self.handle, keys.handle, values.handle
        self.storage.memory.run_atomically(kernel.put_rows, count, *blocks, count, 0)

    @property
    def candidates(self) -> Extent:
        """The rows to rederive. It is made on first use, since most extents never lose a binding."""
        if self._candidates is None:
            self._candidates = Extent(self.storage, self.arity, self.merge, has_timestamps=True)
            self._candidates.is_candidates = True
            self.header[kernel.CANDIDATES] = self._candidates.handle
        return self._candidates

    def reserve_for_candidates(self) -> None:
        self.reserve(len(self.candidates))

    def clear(self) -> None:
        cells, values = self.rows()
        self.put(self.storage.block(cells), self.storage.block(np.full(len(values), np.nan)), len(values))

    def truncate(self) -> None:
        """Forgets all rows, and leaves no tombstones. It voids every snapshot, but seldom a join plan."""
        header = self.header
        if not (rows := header[ROW_COUNT]):
            return
        for index in (self.primary, *self.indexes.values()):
            index.slots.array[:] = index.older.array[:rows] = 0
            index.header.view[KEY_COUNT] = index.header.view[INDEXED] = 0
        if header[DELETED_COUNT]:
            self._blocks[kernel.DELETED_AT].array[:rows] = 0
        for field in _COUNTS_AND_FLAGS:
            header[field] = 0
        self._sums = self._sums and _SumNodes(self)
        if self.capacity > _MOST_ROOM_TO_KEEP:
            self._resize(_FIRST_CAPACITY)
            for index in self.indexes.values():
                index.reset(self, _FIRST_CAPACITY)

    def index(self, columns: tuple[int, ...]) -> Index:
        if len(columns) == self.arity:
            return self.primary
        index = self.indexes.get(columns) or self.indexes.setdefault(columns, Index(self, columns))
        index.update(self)
        return index

    def column(self, field: int) -> np.ndarray:
        rows, width = self.header[ROW_COUNT], self._widths[field]
        return self._blocks[field].array[: rows * width].reshape(rows, width)

    def rows(self, columns: tuple[int, ...] = (), keys: Codes | None = None) -> tuple[Codes, Array]:
        """Returns copies of the live rows with one of these distinct keys, and of their values."""
        storage = self.storage
        if columns and keys is not None:
            wanted, index = storage.ints(len(keys) * self.arity), self.index(columns)
            wanted.array.reshape(len(keys), self.arity)[:, columns] = keys
            room, count = 0, len(keys) + 64
            while count > room:
                found = storage.ints(room := count)
                arguments = self.handle, index.header.handle, wanted.handle, len(keys), found.handle, room
                count = storage.memory.run(kernel.select_rows, len(keys), *arguments)
            chosen = found.array[:count]
        else:
            chosen = (self._blocks[kernel.DELETED_AT].array[: self.header[ROW_COUNT]] == 0).nonzero()[0]
        return self.column(kernel.CELLS).take(chosen, 0), self.column(kernel.VALUES)[:, 0].take(chosen)

    def fanout(self, columns: tuple[int, ...]) -> float:
        """Estimates from a sample how many rows share these columns with a row, itself included."""
        if columns not in self._collision_rates:
            cells = self.column(kernel.CELLS)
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
        """Lets go of the deleted rows. Returns whether the others moved, which voids every snapshot."""
        header = self.header
        if header[VACUUMED] == header[DELETED_COUNT]:
            return False
        header[VACUUMED] = header[DELETED_COUNT]
        if self._candidates is not None and self._candidates.capacity > switches.SMALL_RELATION_ROWS:
            self._candidates._resize(_FIRST_CAPACITY)
        if header[DELETED_COUNT] <= len(self) // 2 + switches.SMALL_RELATION_ROWS // 2:
            return False
        live = self.column(kernel.DELETED_AT)[:, 0] == 0
        for field in self._widths.keys() - {kernel.DELETED_AT, kernel.TOMBSTONES}:
            column = self.column(field)
            column[: len(self)] = column[live]
        header[ROW_COUNT] = header[kernel.FIRST_UNREAD] = header[kernel.NOTIFIED] = len(self)
        header[DELETED_COUNT] = header[VACUUMED] = 0
        self._resize(
            min(self.capacity, max(2 << header[ROW_COUNT].bit_length(), switches.SMALL_RELATION_ROWS))
        )
        for index in self.indexes.values():
            index.reset(self, min((index.header.view[kernel.MASK] + 1) // 2, switches.SMALL_RELATION_ROWS))
        return True
