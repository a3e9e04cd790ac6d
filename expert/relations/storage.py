"""The rows of relations, with their indexes, in blocks that the kernels can reach."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from expert.errors import LimitError
from expert.operators.base import Array
from expert.operators.codec import Codec, plain_number
from expert.relations import table_kernel as kernel
from expert.relations.blocks import Block, Memory
from expert.relations.digits import held_numbers
from expert.relations.sum_kernel import has_two_free_nodes
from expert.relations.table_kernel import BURIED, DEATHS, INDEXED, KEYS, ROOM, ROWS, SEEN

Codes = NDArray[np.int32]

_FIRST_CAPACITY = 16
_SMALL = 1024
_MOST_SAMPLED = 1024


@dataclass(frozen=True)
class Limits:
    facts: int = 20_000_000
    rounds: int = 20_000


class Effort:
    """What the present question has taken, of the work that went through Python."""

    def __init__(self) -> None:
        self.steps: dict[str, int] = defaultdict(int)
        """For each rule."""
        self.rounds: dict[object, int] = defaultdict(int)
        """For each task that counts them."""
        self.scripts: set[int] = set()
        self.least_facts = math.inf
        """The fewest facts that the store was found to hold, which is no less than it began with."""


class Store:
    """What the tables of one database share.

    A cell is 32 bits. A whole number that fits is its own code, and so is the number that `codec` gives a
    text or a date. Any other number has a negative code.
    """

    def __init__(self, mode: str, limits: Limits) -> None:
        self.memory = Memory(mode)
        self.limits = limits
        self.codec = Codec()
        self.derived: set[Table] = set()
        self.shared = self.ints(3)
        self.effort = Effort()
        self.invented = 0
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
        count: float = self.invented + sum(each.header[ROWS] * each.weight for each in self.derived)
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
            distinct, places = np.unique(numbers[odd].astype(float), return_inverse=True)
            shown = np.array(list(map(plain_number, distinct.tolist())), float)
            found, known, before = shown.astype(np.int32), self._codes, len(self._codes)
            rest = (found != shown) | (found < 0)
            self._make_room(before + len(distinct))
            found[rest] = [known.setdefault(number, ~len(known)) for number in shown[rest].tolist()]
            if len(known) > before:
                is_new = ~found >= before
                self._numbers.array[~found[is_new]] = held_numbers(shown[is_new])
            codes[odd] = found[places]
        return codes

    def numbers(self, codes: Codes) -> Array:
        numbers = codes.astype(float)
        if self._codes:
            odd = codes < 0
            numbers[odd] = self._numbers.array[~codes[odd]]
        return numbers


class Index:
    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self.header = table.store.ints(kernel.COLUMNS + len(columns))
        self.header.array[kernel.WIDTH :] = [len(columns), *columns]
        self.older = table.store.ints(0)
        self.empty(table, _FIRST_CAPACITY)

    def empty(self, table: Table, keys: int) -> None:
        """Forgets every row, and makes room for this many keys, which is a power of two."""
        self.slots = self.older = table.store.ints(0)  # The old ones go before the new ones come.
        self.slots, self.older = table.store.ints(2 * keys), table.store.ints(table.capacity)
        self.header.array[: kernel.WIDTH] = (
            self.slots.number,
            self.older.number,
            2 * keys - 1,
            0,
            0,
            table.capacity,
        )

    def update(self, table: Table) -> None:
        header, memory = self.header.view, table.store.memory
        if len(self.older.array) < table.capacity:
            self.older = _resized(table.store, self.older, table.capacity, header[INDEXED])
            header[kernel.OLDER], header[kernel.REACH] = self.older.number, table.capacity
        while memory.run(
            kernel.extend, table.header[ROWS] - header[INDEXED], table.number, self.header.number
        ):
            # The rest will probably bring new keys as fast as these did.
            expected = header[KEYS] * min(table.header[ROWS] // header[INDEXED], 16)
            self.empty(table, 1 << max(expected, header[KEYS]).bit_length())


def _resized(store: Store, old: Block, size: int, kept: int) -> Block:
    """Pages that are never written to take no memory, so only what is in use is copied."""
    array = np.zeros(size, old.array.dtype)
    array[:kept] = old.array[:kept]
    return store.block(array)


class _SumNodes:
    """The nodes of the exact sums in a table of totals. See `sum_kernel`."""

    def __init__(self, table: Table) -> None:
        self._partials, self._links = table.store.floats(1), table.store.ints(1)
        self.reserve(table)

    def reserve(self, table: Table) -> None:
        if has_two_free_nodes(self._links.view):
            return
        store, old = table.store, len(self._links.array)
        new = max(2 * old, _FIRST_CAPACITY)
        self._partials = _resized(store, self._partials, new, old)
        self._links = _resized(store, self._links, new, old)
        links = self._links.array
        links[old:-1] = np.arange(old + 1, new)
        links[-1], links[0] = links[0], old
        table.header[kernel.PARTIALS], table.header[kernel.LINKS] = self._partials.number, self._links.number


class Table:
    def __init__(self, store: Store, arity: int, kind: int, parts: int = 1, dated: bool = False) -> None:
        self.store = store
        self.arity = arity
        self.parts = kernel.TOTAL_PARTS if kind == kernel.TOTAL else parts
        self.weight = max(1.0, (arity + 2 * self.parts + 6) / 10)
        """The memory of a row, in binary facts."""
        self._watchers: list[tuple[Block, int]] = []
        self._watcher_block: Block | None = None
        self.indexes: dict[tuple[int, ...], Index] = {}
        self._spreads: dict[tuple[int, ...], float] = {}
        self._suspects: Table | None = None
        self._block = store.ints(kernel.HEADER)
        self.number, self.header = self._block.number, self._block.view
        self._block.array[:ROWS] = arity, kind, self.parts
        self.header[kernel.SHARED] = store.shared.number
        self._widths = {kernel.CELLS: arity, kernel.VALUES: self.parts, kernel.DIED: 1, kernel.GRAVES: 1}
        self._widths |= {kernel.BORN: 1} if dated else {}
        self._widths |= {kernel.RESIDUES: 1} if kind in (kernel.BELIEF, kernel.SUM) else {}
        self._blocks = {
            field: (store.floats if field in (kernel.VALUES, kernel.RESIDUES) else store.ints)(0)
            for field in self._widths
        }
        self.capacity = 0
        self.primary = Index(self, range(arity))
        self.header[kernel.PRIMARY] = self.primary.header.number
        self._resize(_FIRST_CAPACITY)
        self._sums = _SumNodes(self) if kind == kernel.TOTAL else None

    def __len__(self) -> int:
        count: int = self.header[ROWS] - self.header[DEATHS]
        return count

    def _resize(self, capacity: int) -> None:
        header, before = self.header, self.capacity
        self.capacity, header[ROOM] = capacity, min(capacity, kernel.MOST_ROWS)
        self.primary.empty(self, capacity)
        unused = [] if header[DEATHS] else [kernel.DIED, kernel.GRAVES]
        if header[kernel.KIND] == kernel.BELIEF and not header[kernel.VARIED]:
            unused.append(kernel.RESIDUES)
        for field, width in self._widths.items():
            kept = 0 if field in unused else header[ROWS] * width
            self._blocks[field] = block = _resized(self.store, self._blocks[field], capacity * width, kept)
            header[field] = block.number
        if header[ROWS]:
            self.primary.update(self)
        if capacity != before:
            header[kernel.GENERATION] += 1
            self._spreads.clear()

    def reserve(self, count: int) -> None:
        """Makes room for so many more rows, and in a table of totals for another term."""
        if self._sums:
            self._sums.reserve(self)
        needed = self.header[ROWS] + count
        if needed > kernel.MOST_ROWS:
            raise LimitError(f"no predicate can have more than {kernel.MOST_ROWS:,} facts.")
        if needed > self.capacity:
            self._resize(max(1 << (needed - 1).bit_length(), min(4 * self.capacity, 1 << 16)))

    def watch(self, script: Block, place: int) -> None:
        """From now on a change makes due the task at this place."""
        at, block = 2 * len(self._watchers), self._watcher_block
        if block is None or at == len(block.view):
            block = _resized(self.store, block, 2 * at, at) if block else self.store.ints(8)
            self._watcher_block, self.header[kernel.WATCHERS] = block, block.number
        block.view[at], block.view[at + 1] = script.number, place
        self._watchers.append((script, place))
        self.header[kernel.WATCHER_COUNT] = len(self._watchers)

    def unwatch(self, scripts: Collection[Block]) -> None:
        self.header[kernel.WATCHER_COUNT] = 0
        watchers, self._watchers = self._watchers, []
        for script, place in watchers:
            if script not in scripts:
                self.watch(script, place)

    def put(self, keys: Block, values: Block, count: int) -> None:
        """Sets rows, or removes them for NaN. `values` is left holding what they were."""
        if self.header[ROWS] + count > self.header[ROOM]:
            self.reserve(count)
        self.store.memory.run(kernel.put, count, self.number, keys.number, values.number, count, 0)

    @property
    def suspects(self) -> Table:
        """The rows to work out again. It is made on first use, since most tables never lose a binding."""
        if self._suspects is None:
            self._suspects = Table(self.store, self.arity, self.header[kernel.KIND], dated=True)
            self.header[kernel.SUSPECTS] = self._suspects.number
        return self._suspects

    def reserve_for_suspects(self) -> None:
        self.reserve(len(self.suspects))

    def clear(self) -> None:
        cells, values = self.rows()
        self.put(self.store.block(cells), self.store.block(np.full(len(values), np.nan)), len(values))

    def index(self, columns: tuple[int, ...]) -> Index:
        if len(columns) == self.arity:
            return self.primary
        index = self.indexes.get(columns) or self.indexes.setdefault(columns, Index(self, columns))
        if index.header.view[INDEXED] < self.header[ROWS]:
            index.update(self)
        return index

    def _column(self, field: int) -> np.ndarray:
        rows, width = self.header[ROWS], self._widths[field]
        return self._blocks[field].array[: rows * width].reshape(rows, width)

    def rows(self, columns: tuple[int, ...] = (), keys: Codes | None = None) -> tuple[Codes, Array]:
        """Copies of the living rows with one of these distinct keys in these columns, and of their values."""
        store = self.store
        if columns and keys is not None:
            wanted, index = store.ints(len(keys) * self.arity), self.index(columns)
            wanted.array.reshape(len(keys), self.arity)[:, columns] = keys
            room, count = 0, len(keys) + 64
            while count > room:
                found = store.ints(room := count)
                blocks = self.number, index.header.number, wanted.number
                count = store.memory.run(kernel.select, len(keys), *blocks, len(keys), found.number, room)
            chosen = found.array[:count]
        else:
            chosen = (self._blocks[kernel.DIED].array[: self.header[ROWS]] == 0).nonzero()[0]
        return self._column(kernel.CELLS).take(chosen, 0), self._column(kernel.VALUES)[:, 0].take(chosen)

    def spread(self, columns: tuple[int, ...]) -> float:
        """About how many rows a row shares these columns with, itself included."""
        if columns not in self._spreads:
            cells = self._column(kernel.CELLS)
            size = min(len(cells), _MOST_SAMPLED)
            if size < _FIRST_CAPACITY:
                return 1.0 + size / 8
            if size < len(cells):
                cells = cells[np.unique(np.random.default_rng(0).integers(0, len(cells), size))]
            keys = cells[:, columns] @ (1_000_003 ** np.arange(len(columns)))
            counts = np.unique(keys, return_counts=True)[1]
            chance = (counts * (counts - 1)).sum() / (len(cells) * (len(cells) - 1))
            self._spreads[columns] = float(chance)
        return 1.0 + self._spreads[columns] * len(self)

    def bury(self) -> bool:
        """Lets go of the dead rows, which nothing may still need. If it says so, every moment is void."""
        header = self.header
        if header[BURIED] == header[DEATHS]:
            return False
        header[BURIED] = header[DEATHS]
        if self._suspects is not None and self._suspects.capacity > _SMALL:
            self._suspects._resize(_FIRST_CAPACITY)
        if header[DEATHS] <= len(self) // 2 + _SMALL // 8:
            return False
        living = self._column(kernel.DIED)[:, 0] == 0
        for field in self._widths.keys() - {kernel.DIED, kernel.GRAVES}:
            column = self._column(field)
            column[: len(self)] = column[living]
        header[ROWS] = header[SEEN] = header[kernel.ANNOUNCED] = len(self)
        header[DEATHS] = header[BURIED] = 0
        self._resize(min(self.capacity, max(2 << header[ROWS].bit_length(), _SMALL)))
        for index in self.indexes.values():
            index.empty(self, _FIRST_CAPACITY)
        return True
