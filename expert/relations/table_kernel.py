"""The layout of a table and its indexes, and the inner loops that find and store rows.

A table only ever gains rows. A row that changes dies and is added again, so any earlier state of a table is
two numbers, a *moment*: how many rows it had, and how many deaths.
"""

import math
from typing import Any

from expert.intrinsics import floats, ints, is_compiled, prefetch

# The header of a table.
(
    ARITY, KIND, PARTS, ROWS, DEATHS,
    ROOM,  # The number of rows at which to stop and ask for more.
    SEEN,  # Nothing has read the rows from here on, so they may change in place.
    BURIED,  # No reader can see the rows that were among this many deaths.
    BLANK,  # How many living rows have a value of 0 or -1.
    VARIED,  # Whether any row has had a value other than 1.
    UNSURE,  # Whether any has had one other than 1 or -1.
    CELLS, VALUES,
    DIED,  # For each row, 0 or its place among the deaths, from 1.
    GRAVES,  # The rows in the order of their deaths.
    BORN,  # For each row, when it got its value; or among suspects, the row that is in doubt.
    PRIMARY, SHARED,
    GENERATION,  # Goes up when its size has changed enough to call for other plans.
    WATCHERS,  # For each task that reads it, the script and the place of the flag that says it is due.
    WATCHER_COUNT,
    ANNOUNCED,  # The number of rows and deaths when those were last made due.
    SUSPECTS,  # The table of the rows to work out again, once there is one.
    MARK,  # The number of deaths before its cycle began to shrink.
    OVERLOOKED,  # Whether a suspect has since had a binding that did not save it, and so might revive it.
    PARTIALS, LINKS,  # For totals, the nodes of their exact sums. See `sum_kernel`.
    RESIDUES,  # For evidence that adds up, what rounding has left out of each row's value.
    HEADER,
) = range(29)  # fmt: skip

# How a table joins the values that it is offered for one row.
GIVEN, GREATEST, BELIEF, SUM, TOTAL = range(5)

# The parts of a total: the sum of its terms and that of their sizes, both rounded; how many there are; and
# where the lists of the two exact sums start. Only a living row's lists are still there.
TERM_SUM, SIZE_SUM, TERM_COUNT, TERM_LIST, SIZE_LIST, TOTAL_PARTS = range(6)

# What all the tables share.
CLOCK, ALL_DEATHS, NUMBERS = range(3)

# An index: open addressing from a key to its newest row, with a chain to the older ones. Rows count from 1,
# and above its row a slot has the top bits of the key's hash, which spares most comparisons. Its reach is the
# number of rows that the chain has room for.
SLOTS, OLDER, MASK, KEYS, INDEXED, REACH, WIDTH, COLUMNS = range(8)
MOST_ROWS = (1 << 27) - 1

FIRST_DUE = 0
"""In a script, the place before which no task is due."""

_AHEAD = 16

# A key is a whole row's worth of cells in `key`, from `base`.


def key_hash(index: Any, key: Any, base: int) -> int:
    code = 0
    for place in range(index[WIDTH]):
        code = ((code + key[base + index[COLUMNS + place]]) * 0x2C1B3C6D + 0x297A2D39) & 0xFFFFFFFF
        code ^= code >> 15
    code = (code * 0x2C1B3C6D) & 0x7FFFFFFF
    return code ^ (code >> 16)


def find_slot(memory: Any, table: Any, index: Any, key: Any, base: int, code: int) -> int:
    """Where the key is, or where it would go."""
    slots, cells = ints(memory, index[SLOTS]), ints(memory, table[CELLS])
    mask, width = index[MASK], index[WIDTH]
    slot: int = code & mask
    while slots[slot]:
        if slots[slot] ^ code <= MOST_ROWS:
            start, place = ((slots[slot] & MOST_ROWS) - 1) * table[ARITY], 0
            while (
                place < width and cells[start + index[COLUMNS + place]] == key[base + index[COLUMNS + place]]
            ):
                place += 1
            if place == width:
                break
        slot = (slot + 1) & mask
    return slot


def newest_row(memory: Any, table: Any, index: Any, key: Any, base: int) -> int:
    slot = find_slot(memory, table, index, key, base, key_hash(index, key, base))
    row: int = ints(memory, index[SLOTS])[slot] & MOST_ROWS
    return row - 1


def _link(memory: Any, index: Any, slot: int, code: int, row: int) -> None:
    slots = ints(memory, index[SLOTS])
    if slots[slot]:
        ints(memory, index[OLDER])[row] = slots[slot] & MOST_ROWS
    slots[slot] = (code & ~MOST_ROWS) | (row + 1)


def _foresee(memory: Any, index: Any, key: Any, base: int) -> None:
    if is_compiled():
        prefetch(ints(memory, index[SLOTS]), key_hash(index, key, base) & index[MASK])


def is_alive(memory: Any, table: Any, row: int, deaths: int) -> bool:
    if not deaths:
        return True
    died: int = ints(memory, table[DIED])[row]
    return died == 0 or died > deaths


def row_at(memory: Any, table: Any, row: int, rows: int, deaths: int) -> int:
    """The row that a key had at a moment, from its newest, or -1."""
    while row >= rows:
        row = ints(memory, ints(memory, table[PRIMARY])[OLDER])[row] - 1
    return row if row >= 0 and is_alive(memory, table, row, deaths) else -1


def living_row(memory: Any, table: Any, slot: int) -> int:
    row: int = (ints(memory, ints(memory, table[PRIMARY])[SLOTS])[slot] & MOST_ROWS) - 1
    return row if row >= 0 and is_alive(memory, table, row, table[DEATHS]) else -1


def row_value(memory: Any, table: Any, row: int) -> float:
    """Where every row is certain, it saves a trip to memory."""
    value: float = floats(memory, table[VALUES])[row * table[PARTS]] if table[VARIED] else 1.0
    return value


def _is_blank(value: float) -> bool:
    return value == 0 or value == -1


def kill_row(memory: Any, table: Any, row: int) -> None:
    ints(memory, table[GRAVES])[table[DEATHS]] = row
    table[DEATHS] += 1
    ints(memory, table[DIED])[row] = table[DEATHS]
    ints(memory, table[SHARED])[ALL_DEATHS] += 1
    table[BLANK] -= _is_blank(row_value(memory, table, row))


def store_row(
    memory: Any, table: Any, slot: int, code: int, row: int, value: float, key: Any, base: int
) -> int:
    """Gives a key a value, and returns its row. `row` is the one that it has now, or -1."""
    if row >= table[SEEN]:
        table[BLANK] -= _is_blank(row_value(memory, table, row))
    else:
        if row >= 0:
            kill_row(memory, table, row)
        cells, arity, row = ints(memory, table[CELLS]), table[ARITY], table[ROWS]
        for column in range(arity):
            cells[row * arity + column] = key[base + column]
        _link(memory, ints(memory, table[PRIMARY]), slot, code, row)
        table[ROWS] = row + 1
    floats(memory, table[VALUES])[row * table[PARTS]] = value
    if value != 1:
        table[BLANK] += _is_blank(value)
        table[VARIED] = 1
        table[UNSURE] |= value != -1
    if table[BORN]:
        shared = ints(memory, table[SHARED])
        shared[CLOCK] += 1
        ints(memory, table[BORN])[row] = shared[CLOCK]
    return row


def announce(memory: Any, table: Any) -> None:
    """Makes due the tasks that read the table."""
    table[ANNOUNCED] = table[ROWS] + table[DEATHS]
    for item in range(table[WATCHER_COUNT]):
        watchers = ints(memory, table[WATCHERS])
        script, place = ints(memory, watchers[2 * item]), watchers[2 * item + 1]
        script[place] = 1
        script[FIRST_DUE] = min(script[FIRST_DUE], place)


def has_residue(table: Any, value: float) -> bool:
    """Leaves out what is certain, so that most residues never take any memory."""
    found: bool = table[KIND] == SUM or (table[KIND] == BELIEF and value != 1)
    return found


def _take_residue(memory: Any, table: Any, row: int, value: float, suspect: int) -> None:
    """Rows that have residues are only ever put from the table's suspects."""
    if has_residue(table, value):
        suspects = ints(memory, table[SUSPECTS])
        floats(memory, table[RESIDUES])[row] = floats(memory, suspects[RESIDUES])[suspect]


def put(memory: Any, block: int, keys_block: int, values_block: int, count: int, only_falls: int) -> int:
    """Sets rows, or removes them for NaN, and leaves their old values in place of the new ones.

    With `only_falls` it just removes those whose value would be less. Returns how many rows changed.
    """
    table, keys, given = ints(memory, block), ints(memory, keys_block), floats(memory, values_block)
    index, parts, changed = ints(memory, table[PRIMARY]), table[PARTS], 0
    for item in range(count):
        base, value = item * table[ARITY], given[item * parts]
        if item + _AHEAD < count:
            _foresee(memory, index, keys, base + _AHEAD * table[ARITY])
        code = key_hash(index, keys, base)
        slot = find_slot(memory, table, index, keys, base, code)
        row = living_row(memory, table, slot)
        given[item * parts] = old = row_value(memory, table, row) if row >= 0 else math.nan
        if value == old and parts == 1:
            _take_residue(memory, table, row, value, item)
        elif only_falls and value > old:
            continue
        elif not (only_falls or math.isnan(value)):
            row = store_row(memory, table, slot, code, row, value, keys, base)
            _take_residue(memory, table, row, value, item)
            for part in range(1, parts):
                floats(memory, table[VALUES])[row * parts + part] = given[item * parts + part]
            changed += 1
        elif row >= 0:
            kill_row(memory, table, row)
            changed += 1
    if changed:
        announce(memory, table)
    return changed


def extend(memory: Any, block: int, index_block: int) -> int:
    """Brings an index up to date, or as far as it has room for. Returns how many rows are left."""
    table, index = ints(memory, block), ints(memory, index_block)
    cells, slots, arity = ints(memory, table[CELLS]), ints(memory, index[SLOTS]), table[ARITY]
    row, rows = index[INDEXED] + 0, table[ROWS] + 0
    while row < rows and 2 * index[KEYS] <= index[MASK]:
        if row + _AHEAD < rows:
            _foresee(memory, index, cells, (row + _AHEAD) * arity)
        code = key_hash(index, cells, row * arity)
        slot = find_slot(memory, table, index, cells, row * arity, code)
        index[KEYS] += slots[slot] == 0
        _link(memory, index, slot, code, row)
        row += 1
    index[INDEXED] = row
    left: int = rows - row
    return left


def select(
    memory: Any, block: int, index_block: int, keys: int, key_count: int, found: int, room: int
) -> int:
    """Counts the living rows with any of some keys, and lists as many as there is room for."""
    table, index, count = ints(memory, block), ints(memory, index_block), 0
    for key in range(key_count):
        row = newest_row(memory, table, index, ints(memory, keys), key * table[ARITY])
        while row >= 0:
            if is_alive(memory, table, row, table[DEATHS]):
                if count < room:
                    ints(memory, found)[count] = row
                count += 1
            row = ints(memory, index[OLDER])[row] - 1 if index[WIDTH] < table[ARITY] else -1
    return count
