"""The layout of a plan, and the one resumable loop that runs any join."""

import math  # noqa: I001
from typing import Any

from expert.intrinsics import floats, ints, is_compiled, prefetch
from expert.relations.sum_kernel import add_evidence, add_exactly, has_two_free_nodes
from expert.relations.table_kernel import (
    ARITY, BELIEF, BORN, BURIED, CELLS, DEATHS, DIED, GRAVES, KIND, LINKS, MASK, MOST_ROWS, NUMBERS, OLDER,
    OVERLOOKED, PARTIALS, PARTS, PRIMARY, RESIDUES, ROOM, ROWS, SEEN, SHARED, SIZE_LIST, SIZE_SUM, SLOTS, SUM,
    TERM_COUNT, TERM_LIST, TOTAL, TOTAL_PARTS, VALUES, VARIED, find_slot, has_residue, is_alive, key_hash,
    kill_row, living_row, newest_row, row_at, row_value, store_row,
)  # fmt: skip

# A plan: this header, then its steps, then their operands, the registers, room for a key and the queue.
(
    DEPTH, ENTERING, REALS, MOMENTS, REGISTERS, REGISTER_COUNT, REAL_COUNT, KEY, LAST,
    QUEUE,  # Offers wait here while their rows are fetched from memory: each is a hash and a key.
    QUEUE_VALUES, QUEUE_ROOM, QUEUED, DRAINED,
    STEPS,
) = range(15)  # fmt: skip
OP, FLAGS, TABLE, INDEX, OPERANDS, MOMENT, BACK, REAL, INTO, AT, END, OTHER, STEP = range(13)
ALL, NEWS, GONE, BUFFERED, PROBE, FIND, COMPARE, COPY, PAUSE, EMIT = range(10)
(
    WEIGHED,  # The row's value limits the certainty of the binding.
    NEGATED,
    OPTIONAL,  # A missing row has the step's default value.
    ONCE,  # Skips a new row that replaces one, since the death of that has led here already.
    FOLLOWING,  # Goes on into the rows that the plan itself adds.
    EARLIER,  # Only takes rows that cannot rest on the row in doubt.
    LOSING,  # The binding no longer holds.
    DOUBTING,  # The binding may support a suspect.
    FIRING, FLAGGING, PASSING, LOGARITHM,
) = (1 << bit for bit in range(12))  # fmt: skip
LESS, SAME, MORE = 1, 2, 4
# The first reals of a plan. The certainty before each step and then the real registers follow.
FLOOR, CEILING, LEVEL, FACTOR, CERTAINTIES = range(5)

DONE, TABLE_FULL, SUSPECTS_FULL, BUFFER_FULL, BUFFER_LEFT, RESTING = range(6)
_ENOUGH = -1


# Reading rows in a plan


def _gather(plan: Any, operands: int, count: int, base: int) -> None:
    for column in range(count):
        operand = plan[operands + column]
        plan[base + column] = plan[operand if operand >= 0 else ~operand]


def _probe(memory: Any, plan: Any, step: int, table: Any, entering: bool, rows: int, deaths: int) -> int:
    index = ints(memory, plan[step + INDEX])
    older, row = ints(memory, index[OLDER]), plan[step + AT] + 0
    if entering:
        _gather(plan, plan[step + OPERANDS], table[ARITY], plan[KEY])
        row = newest_row(memory, table, index, plan, plan[KEY])
    while row >= 0:
        following = older[row] - 1
        while table[BURIED] and following >= 0 and not is_alive(memory, table, following, table[BURIED]):
            following = older[following] - 1
            older[row] = following + 1
        if row < rows and is_alive(memory, table, row, deaths):
            plan[step + AT] = following
            break
        row = following
    return row  # type: ignore[no-any-return]


def _next_row(memory: Any, plan: Any, step: int, table: Any, entering: bool) -> int:
    """The next row that a step has to offer, or -1."""
    op, flags = plan[step + OP], plan[step + FLAGS]
    moments, moment = ints(memory, plan[MOMENTS]), plan[step + MOMENT]
    rows, deaths, primary = moments[moment], moments[moment + 1], ints(memory, table[PRIMARY])
    if op == PROBE:
        return _probe(memory, plan, step, table, entering, rows, deaths)
    if op == FIND:
        _gather(plan, plan[step + OPERANDS], table[ARITY], plan[KEY])
        return row_at(memory, table, newest_row(memory, table, primary, plan, plan[KEY]), rows, deaths)
    # A step on changes has the old moment, and the new one follows that.
    at: int = plan[step + AT]
    if entering:
        plan[step + AT] = at = rows if op == NEWS else deaths if op == GONE else 0
    if op == GONE:
        while at < moments[moment + 3]:
            row: int = ints(memory, table[GRAVES])[at]
            plan[step + AT] = at = at + 1
            if row < rows:
                return row
        return -1
    end, now = (moments[moment + 2], moments[moment + 3]) if op == NEWS else (rows, deaths)
    if flags & FOLLOWING:
        end, now = table[ROWS], table[DEATHS]
    while at < end:
        row = at
        plan[step + AT] = at = at + 1
        if not is_alive(memory, table, row, now):
            continue
        if flags & FOLLOWING:
            table[SEEN] = max(table[SEEN], at)
        if flags & ONCE and now > deaths:
            newest = newest_row(memory, table, primary, ints(memory, table[CELLS]), row * table[ARITY])
            if row_at(memory, table, newest, rows, deaths) >= 0:
                continue
        return row
    return -1


def _binds(memory: Any, plan: Any, operands: int, table: Any, row: int) -> bool:
    """Copies a row into registers. An operand with `~` is one that the row must agree with."""
    cells, arity = ints(memory, table[CELLS]), table[ARITY]
    for column in range(arity):
        operand = plan[operands + column]
        if operand >= 0:
            plan[operand] = cells[row * arity + column]
        elif plan[~operand] != cells[row * arity + column]:
            return False
    return True


def _precedes(memory: Any, table: Any, row: int, other: Any, doubted: int) -> bool:
    """A row on a cycle rests on rows that are more certain, or as certain and older, so never on itself."""
    value, limit = row_value(memory, table, row), row_value(memory, other, doubted)
    is_older: bool = ints(memory, table[BORN])[row] < ints(memory, other[BORN])[doubted]
    return value > limit or (value == limit and is_older)


def _read(memory: Any, plan: Any, reals: Any, step: int, entering: bool) -> float:
    """The certainty of the step's next row: -inf if that is of no use, and NaN if there is none."""
    table, flags = ints(memory, plan[step + TABLE]), plan[step + FLAGS]
    row = _next_row(memory, plan, step, table, entering)
    if row < 0:
        if not flags & OPTIONAL:
            return math.nan
        value: float = reals[plan[step + REAL]]
    else:
        if plan[step + OP] != FIND and not _binds(memory, plan, plan[step + OPERANDS], table, row):
            return -math.inf
        if flags & DOUBTING:
            plan[plan[step + END]] = ints(memory, table[BORN])[row]
        elif flags & EARLIER and not _precedes(
            memory, table, row, ints(memory, plan[step + OTHER]), plan[plan[step + END]]
        ):
            ints(memory, plan[step + OTHER])[OVERLOOKED] = 1
            return -math.inf
        value = row_value(memory, table, row)
    if flags & WEIGHED:
        return -value if flags & NEGATED else value
    for part in range(table[PARTS] if plan[step + INTO] else 0):
        reals[plan[step + INTO] + part] = (
            floats(memory, table[VALUES])[row * table[PARTS] + part] if row >= 0 else value
        )
    return 1.0


def _number(memory: Any, table: Any, code: int) -> float:
    number: float = code + 0.0 if code >= 0 else floats(memory, ints(memory, table[SHARED])[NUMBERS])[~code]
    return number


def _compare(memory: Any, plan: Any, step: int) -> bool:
    table, operands = ints(memory, plan[step + TABLE]), plan[step + OPERANDS]
    first, second = plan[plan[operands]], plan[plan[operands + 1]]
    is_less = first != second and _number(memory, table, first) < _number(memory, table, second)
    passes: bool = plan[step + FLAGS] & (SAME if first == second else LESS if is_less else MORE) != 0
    return passes


def _pause(memory: Any, plan: Any, reals: Any, step: int, certainty: float) -> None:
    """Puts the binding in the buffer."""
    cells, values = ints(memory, plan[step + TABLE]), floats(memory, plan[step + OTHER])
    at, width, count = plan[step + AT], plan[REGISTER_COUNT], plan[REAL_COUNT]
    for place in range(width):
        cells[at * width + place] = plan[plan[REGISTERS] + place]
    for place in range(count):
        values[at * (count + 1) + place] = reals[plan[step + REAL] + place]
    values[at * (count + 1) + count] = certainty
    plan[step + AT] = at + 1


def _resume(memory: Any, plan: Any, reals: Any, step: int, entering: bool) -> float:
    """Takes the next binding from the buffer, and returns its certainty, or NaN at the end."""
    cells, values = ints(memory, plan[step + TABLE]), floats(memory, plan[step + OTHER])
    at, width, count = 0 if entering else plan[step + AT], plan[REGISTER_COUNT], plan[REAL_COUNT]
    if at >= plan[step + END]:
        return math.nan
    for place in range(width):
        plan[plan[REGISTERS] + place] = cells[at * width + place]
    for place in range(count):
        reals[plan[step + REAL] + place] = values[at * (count + 1) + place]
    plan[step + AT] = at + 1
    certainty: float = values[at * (count + 1) + count]
    return certainty


# Offering values to the head


def _offered(memory: Any, plan: Any, reals: Any, step: int, certainty: float) -> float:
    flags = plan[step + FLAGS]
    if flags & PASSING:
        value = certainty
    elif flags & (FIRING | FLAGGING) and certainty <= reals[LEVEL]:
        value = 0.0
    else:
        value = reals[FACTOR] * certainty if flags & FIRING else reals[FACTOR]
        if plan[step + INTO]:
            value *= _number(memory, ints(memory, plan[step + TABLE]), plan[plan[step + INTO]])
        elif plan[step + REAL]:
            value *= reals[plan[step + REAL]]
    if flags & LOGARITHM:
        return math.inf if value >= 1 else -math.log1p(-value)
    return value


def _enqueue(memory: Any, plan: Any, reals: Any, step: int, certainty: float) -> None:
    table, item = ints(memory, plan[step + TABLE]), plan[QUEUED]
    index, base = ints(memory, table[PRIMARY]), plan[QUEUE] + item * (table[ARITY] + 1) + 1
    _gather(plan, plan[step + OPERANDS], table[ARITY], base)
    plan[base - 1] = code = key_hash(index, plan, base)
    if is_compiled():
        prefetch(ints(memory, index[SLOTS]), code & index[MASK])
    reals[plan[QUEUE_VALUES] + item] = _offered(memory, plan, reals, step, certainty)
    plan[QUEUED] = item + 1


def _fetch_rows(memory: Any, plan: Any, table: Any) -> None:
    """The slots of the queued keys have arrived by now, and say which rows to send for."""
    index = ints(memory, table[PRIMARY])
    slots, mask, arity = ints(memory, index[SLOTS]), index[MASK], table[ARITY]
    for item in range(plan[QUEUED]):
        code = plan[plan[QUEUE] + item * (arity + 1)]
        slot = code & mask
        while slots[slot] and slots[slot] ^ code > MOST_ROWS:
            slot = (slot + 1) & mask
        if slots[slot]:
            row = (slots[slot] & MOST_ROWS) - 1
            prefetch(ints(memory, table[CELLS]), row * arity)
            if table[VARIED]:
                prefetch(floats(memory, table[VALUES]), row * table[PARTS])
            if table[DEATHS]:
                prefetch(ints(memory, table[DIED]), row)


def _add_term(
    memory: Any, table: Any, slot: int, row: int, term: float, sign: float, plan: Any, base: int
) -> int:
    """Adds a term to a total, or with a sign of -1 takes it out."""
    values = floats(memory, table[VALUES])
    partials, links = floats(memory, table[PARTIALS]), ints(memory, table[LINKS])
    if not has_two_free_nodes(links):
        return TABLE_FULL
    terms, sizes, count = 0, 0, sign
    if row >= 0:
        at = row * TOTAL_PARTS
        terms, sizes = int(values[at + TERM_LIST]), int(values[at + SIZE_LIST])
        count += values[at + TERM_COUNT]
    terms, total = add_exactly(partials, links, terms, sign * term)
    sizes, size = add_exactly(partials, links, sizes, sign * abs(term))
    if count == 0:
        kill_row(memory, table, row)
        return DONE
    at = store_row(memory, table, slot, plan[base - 1], row, total, plan, base) * TOTAL_PARTS
    values[at + SIZE_SUM], values[at + TERM_COUNT] = size, count
    values[at + TERM_LIST], values[at + SIZE_LIST] = terms + 0.0, sizes + 0.0
    return DONE


def _suspect(memory: Any, suspects: Any, row: int, plan: Any, base: int) -> int:
    slot = find_slot(memory, suspects, ints(memory, suspects[PRIMARY]), plan, base, plan[base - 1])
    if living_row(memory, suspects, slot) < 0:
        if suspects[ROWS] >= suspects[ROOM]:
            return SUSPECTS_FULL
        suspect = store_row(memory, suspects, slot, plan[base - 1], -1, math.nan, plan, base)
        ints(memory, suspects[BORN])[suspect] = row
    return DONE


def _offer(memory: Any, plan: Any, step: int, table: Any, base: int, value: float) -> int:
    flags, kind = plan[step + FLAGS], table[KIND]
    slot = find_slot(memory, table, ints(memory, table[PRIMARY]), plan, base, plan[base - 1])
    row = living_row(memory, table, slot)
    if table[ROWS] >= table[ROOM] and not flags & DOUBTING:
        return TABLE_FULL
    if kind == TOTAL:
        return _add_term(memory, table, slot, row, value, -1.0 if flags & LOSING else 1.0, plan, base)
    old = row_value(memory, table, row) if row >= 0 else math.nan
    if flags & LOSING:
        may_fall = row >= 0 and (value >= old or (kind == BELIEF and old < 1) or kind == SUM)
        return _suspect(memory, ints(memory, plan[step + OTHER]), row, plan, base) if may_fall else DONE
    residue = 0.0
    if not math.isnan(old):
        if has_residue(table, old) and has_residue(table, value):
            value, residue = add_evidence(old, floats(memory, table[RESIDUES])[row], value, kind == SUM)
        else:
            value = max(value, old)
    if value != old and not flags & DOUBTING:
        row = store_row(memory, table, slot, plan[base - 1], row, value, plan, base)
    if has_residue(table, value):
        floats(memory, table[RESIDUES])[row] = residue
    if flags & DOUBTING:
        floats(memory, table[VALUES])[row] = value
        if flags & EARLIER:
            head = ints(memory, plan[step + OTHER])
            is_enough = value >= row_value(memory, head, ints(memory, table[BORN])[row])
            head[OVERLOOKED] |= not is_enough
        else:
            is_enough = value == 1 and kind != SUM and flags & (PASSING | FIRING) != 0
        return _ENOUGH if is_enough else DONE
    return DONE


def _drain(memory: Any, plan: Any, reals: Any) -> int:
    step, status = plan[LAST], DONE
    table = ints(memory, plan[step + TABLE])
    if is_compiled():
        _fetch_rows(memory, plan, table)
    for item in range(plan[DRAINED], plan[QUEUED]):
        base = plan[QUEUE] + item * (table[ARITY] + 1) + 1
        status = _offer(memory, plan, step, table, base, reals[plan[QUEUE_VALUES] + item])
        if status > 0:
            plan[DRAINED] = item
            return status
    plan[DRAINED] = plan[QUEUED] = 0
    return status


def join(memory: Any, block: int, patience: int) -> int:
    """Runs a plan as nested loops. If it returns early, calling it again carries on from there."""
    plan = ints(memory, block)
    reals = floats(memory, plan[REALS])
    depth, entering, status = plan[DEPTH] + 0, plan[ENTERING] != 0, RESTING
    for _ in range(patience):
        if plan[QUEUED] >= plan[QUEUE_ROOM] or (depth < 0 and plan[QUEUED]):
            outcome = _drain(memory, plan, reals)
            if outcome > 0:
                status = outcome
                break
            if outcome == _ENOUGH or (
                depth < 0 and plan[STEPS + OP] == NEWS and plan[STEPS + FLAGS] & FOLLOWING
            ):
                depth, entering = 0, False
        if depth < 0:
            if plan[plan[LAST] + OP] == PAUSE and plan[plan[LAST] + AT]:
                status = BUFFER_LEFT
            else:
                depth, entering, status = 0, True, DONE
            break
        step = STEPS + depth * STEP
        op, certainty, found = plan[step + OP], reals[CERTAINTIES + depth], math.nan
        if op == EMIT:
            if certainty <= reals[CEILING]:
                _enqueue(memory, plan, reals, step, certainty)
        elif op == BUFFERED:
            found = _resume(memory, plan, reals, step, entering)
        elif op <= FIND:
            found = _read(memory, plan, reals, step, entering)
        elif op == COPY:
            plan[plan[plan[step + OPERANDS]]], found = plan[plan[plan[step + OPERANDS] + 1]], 1.0
        elif op == COMPARE:
            found = 1.0 if _compare(memory, plan, step) else -math.inf
        elif plan[step + AT] < plan[step + END]:
            _pause(memory, plan, reals, step, certainty)
        else:
            status = BUFFER_FULL
            break
        entering = found > reals[FLOOR]
        if entering:
            depth += 1
            reals[CERTAINTIES + depth] = min(certainty, found)
        elif op > PROBE or math.isnan(found):
            depth = plan[step + BACK] + 0
    plan[DEPTH], plan[ENTERING] = depth, entering
    return status
