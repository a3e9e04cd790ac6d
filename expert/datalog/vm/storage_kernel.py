"""The layout of an extent and its indexes, and the inner loops that find and store rows.

An extent is append-only: a row that changes gets a tombstone and is added again. So any earlier state, a
*snapshot*, is two counts: of the rows and of the tombstones. A key is always passed as a whole row's worth of
cells in `key`, from `base`.
"""

import math
from typing import Any

from expert.util.intrinsics import floats, ints, is_compiled, prefetch

# The header of an extent.
(
    ARITY, MERGE, PARTS, ROW_COUNT, DELETED_COUNT,
    ROW_LIMIT,  # The number of rows at which a join stops and asks for more room.
    FIRST_UNREAD,  # Nothing has read the rows from here on, so they may change in place.
    VACUUMED,  # No snapshot still sees the rows of this many tombstones.
    BLANK_COUNT,  # How many live rows have a value of 0 or -1.
    HAS_VALUES,  # Whether any row has had a value other than 1.
    HAS_UNCERTAIN,  # Whether any has had one other than 1 or -1.
    CELLS, VALUES,
    DELETED_AT,  # For each row, 0 or its position among the tombstones, from 1.
    TOMBSTONES,  # The deleted rows, in the order of their deletion.
    TIMESTAMPS,  # For each row, when it got its value. For a candidate, the row that it stands for.
    PRIMARY, SHARED,
    GENERATION,  # Goes up when its size has changed enough to call for new join plans.
    WATCHERS,  # For each task that reads it, the script and the position of the flag that says it is due.
    WATCHER_COUNT,
    NOTIFIED,  # The number of rows plus tombstones when the watchers were last made due.
    CANDIDATES,  # The extent of the rows to rederive, once there is one.
    DELETED_MARK,  # The number of tombstones before delete and rederive began.
    MAY_REDERIVE,  # Whether a candidate has since had a binding that did not save it, but might restore it.
    PARTIALS, LINKS,  # With EXACT_SUM, the nodes of the sums. See `sum_kernel`.
    RESIDUES,  # With CF_SUM and LOG_SUM, what rounding has left out of each row's value.
    HEADER_SIZE,
) = range(29)  # fmt: skip

# How an extent merges the values that are emitted for one row. CF_SUM is `a + b - ab`, and LOG_SUM is the
# same on `-log(1 - cf)`. A GIVEN extent is only written from outside.
GIVEN, MAXIMUM, CF_SUM, LOG_SUM, EXACT_SUM = range(5)

# The parts of an exact sum: its head and its tail; the sum of its terms' errors; how many terms there are,
# and how many are approximate; and where the lists of the two sums start. Only a live row's lists are there.
SUM_HEAD, SUM_TAIL, SUM_ERROR, TERM_COUNT, APPROXIMATE_COUNT, TERM_LIST, ERROR_LIST, SUM_PARTS = range(8)

# The block that all the extents share. For each negative code, NUMBERS has the number's 15 digits, and
# NUMBER_PARTS its head, tail and error.
CLOCK, ALL_DELETED, NUMBERS, NUMBER_PARTS = range(4)

# An index: a hash table with linear probing from a key to its newest row, and a chain to the older ones.
# Rows count from 1, and above its row a slot has the top bits of the hash, which spares most comparisons.
# A key whose codes all fit in DIRECT_BITS is not hashed: it has a slot to itself, after the hash table's.
SLOTS, OLDER, MASK, KEY_COUNT, INDEXED, CHAIN_SIZE, DIRECT_BITS, WIDTH, COLUMNS = range(9)
MAX_ROWS = (1 << 27) - 1

FIRST_DUE = 0
"""The field of a script that holds the position before which no task is due."""

_PREFETCH_DISTANCE = 16


def key_hash(index: Any, key: Any, base: int) -> int:
    """Returns the key's hash, or the `~` of its slot if it has one to itself. Resizing may change either."""
    bits = index[DIRECT_BITS]
    if bits:
        address = union = 0
        for position in range(index[WIDTH]):
            code = key[base + index[COLUMNS + position]]
            address, union = address << bits | code, union | code
        if union >> bits == 0:
            return ~(index[MASK] + 1 + address)  # type: ignore[no-any-return]
    hashed = 0
    for position in range(index[WIDTH]):
        hashed = ((hashed + key[base + index[COLUMNS + position]]) * 0x2C1B3C6D + 0x297A2D39) & 0xFFFFFFFF
        hashed ^= hashed >> 15
    hashed = (hashed * 0x2C1B3C6D) & 0x7FFFFFFF
    return hashed ^ (hashed >> 16)


def first_slot(index: Any, hashed: int) -> int:
    slot: int = ~hashed if hashed < 0 else hashed & index[MASK]
    return slot


def find_slot(memory: Any, extent: Any, index: Any, key: Any, base: int, hashed: int) -> int:
    """Returns the slot of the index where the key is, or where it would go."""
    if hashed < 0:
        return ~hashed
    slots, cells = ints(memory, index[SLOTS]), ints(memory, extent[CELLS])
    mask, width = index[MASK], index[WIDTH]
    slot: int = hashed & mask
    while slots[slot]:
        if slots[slot] ^ hashed <= MAX_ROWS:
            start, position = ((slots[slot] & MAX_ROWS) - 1) * extent[ARITY], 0
            while position < width:
                column = index[COLUMNS + position]
                if cells[start + column] != key[base + column]:
                    break
                position += 1
            if position == width:
                break
        slot = (slot + 1) & mask
    return slot


def newest_row(memory: Any, extent: Any, index: Any, key: Any, base: int) -> int:
    slot = find_slot(memory, extent, index, key, base, key_hash(index, key, base))
    row: int = ints(memory, index[SLOTS])[slot] & MAX_ROWS
    return row - 1


def _link(memory: Any, index: Any, slot: int, hashed: int, row: int) -> None:
    slots = ints(memory, index[SLOTS])
    if slots[slot]:
        ints(memory, index[OLDER])[row] = slots[slot] & MAX_ROWS
    slots[slot] = (hashed & ~MAX_ROWS) | (row + 1)


def _prefetch_slot(memory: Any, index: Any, key: Any, base: int) -> None:
    if is_compiled():
        prefetch(ints(memory, index[SLOTS]), first_slot(index, key_hash(index, key, base)))


def is_live(memory: Any, extent: Any, row: int, deleted: int) -> bool:
    """Whether the row is live in a snapshot with so many tombstones."""
    if not deleted:
        return True
    deleted_at: int = ints(memory, extent[DELETED_AT])[row]
    return deleted_at == 0 or deleted_at > deleted


def row_at(memory: Any, extent: Any, row: int, rows: int, deleted: int) -> int:
    """Returns the row that a key had in a snapshot, given its newest row, or -1."""
    while row >= rows:
        primary = ints(memory, extent[PRIMARY])
        row = ints(memory, primary[OLDER])[row] - 1
    return row if row >= 0 and is_live(memory, extent, row, deleted) else -1


def live_row(memory: Any, extent: Any, slot: int) -> int:
    primary = ints(memory, extent[PRIMARY])
    row: int = (ints(memory, primary[SLOTS])[slot] & MAX_ROWS) - 1
    return row if row >= 0 and is_live(memory, extent, row, extent[DELETED_COUNT]) else -1


def row_value(memory: Any, extent: Any, row: int) -> float:
    """Returns a row's value, without a trip to memory if every row is certain."""
    value: float = floats(memory, extent[VALUES])[row * extent[PARTS]] if extent[HAS_VALUES] else 1.0
    return value


def _is_blank(value: float) -> bool:
    return value == 0 or value == -1


def delete_row(memory: Any, extent: Any, row: int) -> None:
    ints(memory, extent[TOMBSTONES])[extent[DELETED_COUNT]] = row
    extent[DELETED_COUNT] += 1
    ints(memory, extent[DELETED_AT])[row] = extent[DELETED_COUNT]
    ints(memory, extent[SHARED])[ALL_DELETED] += 1
    extent[BLANK_COUNT] -= _is_blank(row_value(memory, extent, row))


def store_row(
    memory: Any, extent: Any, slot: int, hashed: int, row: int, value: float, key: Any, base: int
) -> int:
    """Gives a key a value, and returns its row. `row` is the live one that it has now, or -1."""
    if row >= extent[FIRST_UNREAD]:
        extent[BLANK_COUNT] -= _is_blank(row_value(memory, extent, row))
    else:
        if row >= 0:
            delete_row(memory, extent, row)
        cells, arity, row = ints(memory, extent[CELLS]), extent[ARITY], extent[ROW_COUNT]
        for column in range(arity):
            cells[row * arity + column] = key[base + column]
        _link(memory, ints(memory, extent[PRIMARY]), slot, hashed, row)
        extent[ROW_COUNT] = row + 1
    floats(memory, extent[VALUES])[row * extent[PARTS]] = value
    if value != 1:
        extent[BLANK_COUNT] += _is_blank(value)
        extent[HAS_VALUES] = 1
        extent[HAS_UNCERTAIN] |= value != -1
    if extent[TIMESTAMPS]:
        shared = ints(memory, extent[SHARED])
        shared[CLOCK] += 1
        ints(memory, extent[TIMESTAMPS])[row] = shared[CLOCK]
    return row


def notify(memory: Any, extent: Any) -> None:
    """Marks as due the tasks that read the extent."""
    extent[NOTIFIED] = extent[ROW_COUNT] + extent[DELETED_COUNT]
    for item in range(extent[WATCHER_COUNT]):
        watchers = ints(memory, extent[WATCHERS])
        script, position = ints(memory, watchers[2 * item]), watchers[2 * item + 1]
        script[position] = 1
        script[FIRST_DUE] = min(script[FIRST_DUE], position)


def has_residue(extent: Any, value: float) -> bool:
    """Whether the value keeps a rounding residue. A certain one does not, so most take no memory."""
    found: bool = extent[MERGE] == LOG_SUM or (extent[MERGE] == CF_SUM and value != 1)
    return found


def _take_residue(memory: Any, extent: Any, row: int, value: float, candidate: int) -> None:
    """Copies a candidate's residue to its row. Rows with residues are only put from candidates."""
    if has_residue(extent, value):
        candidates = ints(memory, extent[CANDIDATES])
        floats(memory, extent[RESIDUES])[row] = floats(memory, candidates[RESIDUES])[candidate]


def put_rows(
    memory: Any, block: int, keys_block: int, values_block: int, count: int, only_deletes: int
) -> int:
    """Sets rows, or deletes them for NaN, and leaves their old values in place of the new ones.

    With `only_deletes` it just deletes those whose value would fall. Returns how many rows changed.
    """
    extent, keys, given = ints(memory, block), ints(memory, keys_block), floats(memory, values_block)
    index, parts, changed = ints(memory, extent[PRIMARY]), extent[PARTS], 0
    for item in range(count):
        base, value = item * extent[ARITY], given[item * parts]
        if item + _PREFETCH_DISTANCE < count:
            _prefetch_slot(memory, index, keys, base + _PREFETCH_DISTANCE * extent[ARITY])
        hashed = key_hash(index, keys, base)
        slot = find_slot(memory, extent, index, keys, base, hashed)
        row = live_row(memory, extent, slot)
        given[item * parts] = old = row_value(memory, extent, row) if row >= 0 else math.nan
        if value == old and parts == 1:
            _take_residue(memory, extent, row, value, item)
        elif only_deletes and value > old:
            continue
        elif not (only_deletes or math.isnan(value)):
            row = store_row(memory, extent, slot, hashed, row, value, keys, base)
            _take_residue(memory, extent, row, value, item)
            for part in range(1, parts):
                floats(memory, extent[VALUES])[row * parts + part] = given[item * parts + part]
            changed += 1
        elif row >= 0:
            delete_row(memory, extent, row)
            changed += 1
    if changed:
        notify(memory, extent)
    return changed


def extend_index(memory: Any, block: int, index_block: int) -> int:
    """Brings an index up to date, or as far as it has room for. Returns how many rows are left."""
    extent, index = ints(memory, block), ints(memory, index_block)
    cells, slots, arity = ints(memory, extent[CELLS]), ints(memory, index[SLOTS]), extent[ARITY]
    row, rows = index[INDEXED] + 0, extent[ROW_COUNT] + 0
    while row < rows and 2 * index[KEY_COUNT] <= index[MASK]:
        if row + _PREFETCH_DISTANCE < rows:
            _prefetch_slot(memory, index, cells, (row + _PREFETCH_DISTANCE) * arity)
        hashed = key_hash(index, cells, row * arity)
        slot = find_slot(memory, extent, index, cells, row * arity, hashed)
        index[KEY_COUNT] += slots[slot] == 0
        _link(memory, index, slot, hashed, row)
        row += 1
    index[INDEXED] = row
    left: int = rows - row
    return left


def select_rows(
    memory: Any, block: int, index_block: int, keys: int, key_count: int, found: int, room: int
) -> int:
    """Counts the live rows with any of some keys, and lists as many as there is room for."""
    extent, index, count = ints(memory, block), ints(memory, index_block), 0
    for key in range(key_count):
        row = newest_row(memory, extent, index, ints(memory, keys), key * extent[ARITY])
        while row >= 0:
            if is_live(memory, extent, row, extent[DELETED_COUNT]):
                if count < room:
                    ints(memory, found)[count] = row
                count += 1
            row = ints(memory, index[OLDER])[row] - 1 if index[WIDTH] < extent[ARITY] else -1
    return count
