"""The layout of a join plan, and the resumable index nested-loop join that runs any of them."""

import math  # noqa: I001
from typing import Any

from expert.util.intrinsics import floats, ints, is_compiled, prefetch
from expert.operators.double_double_kernel import gap
from expert.datalog.vm.sum_kernel import add_evidence, add_exactly, has_free_nodes, tail_of_sum
from expert.datalog.vm.storage_kernel import (
    APPROXIMATE_COUNT, ARITY, CELLS, CF_SUM, DELETED_AT, DELETED_COUNT, DIRECT_BITS, ERROR_LIST, EXACT_SUM,
    FIRST_UNREAD, HAS_VALUES, LINKS, LOG_SUM, MASK, MAX_ROWS, MAY_REDERIVE, MERGE, NUMBER_PARTS, NUMBERS,
    OLDER, PARTIALS, PARTS, PRIMARY, RESIDUES, ROW_COUNT, ROW_LIMIT, SHARED, SLOTS, SUM_ERROR, SUM_PARTS,
    SUM_TAIL, TERM_COUNT, TERM_LIST, TIMESTAMPS, TOMBSTONES, VACUUMED, VALUES, delete_row, find_slot,
    first_slot, has_residue, is_live, key_hash, live_row, newest_row, row_at, row_value, store_row,
)  # fmt: skip

# A plan: this header, then its steps, their operands, the registers, room for a key, and the queue.
# An operand is the position of a register in the plan, or its `~` if the register is bound already.
(
    DEPTH, ENTERING, REALS, SNAPSHOTS, REGISTERS, REGISTER_COUNT, REAL_COUNT, KEY, LAST_STEP,
    QUEUE,  # Emitted rows wait here while their slots are prefetched. Each is a hash and a key.
    QUEUE_VALUES,  # The terms of an exact sum have their tails after these, and then their errors.
    QUEUE_SIZE, QUEUED, DRAINED,
    STEPS,
) = range(15)  # fmt: skip
# The fields of a step. One on a buffer has its cells in EXTENT, its reals in OTHER and its length in END.
(
    OP, FLAGS, EXTENT, INDEX, OPERANDS, SNAPSHOT,
    BACKTRACK,  # The depth of the nearest loop around it.
    REAL,  # The real with a lookup's default, or with the amount to emit.
    INTO,  # The real that takes the row's number, or the register with the amount to emit.
    CURSOR, END,
    OTHER,  # When retracting, the extent of the candidates. When rederiving, the head.
    CANDIDATE,  # When rederiving, the register with the head's row.
    STEP_SIZE,
) = range(14)  # fmt: skip
# The opcodes. Those up to PROBE are loops. PROBE follows an index, and FIND looks up one whole key.
SCAN, DELTA_ADDED, DELTA_REMOVED, READ_BUFFER, PROBE, FIND, COMPARE, COPY, WRITE_BUFFER, EMIT = range(10)
(
    AS_CERTAINTY,  # The row's value limits the certainty of the binding.
    NEGATED,
    OPTIONAL,  # A missing row has the step's default value.
    SKIP_REPLACED,  # Skips a new row that replaces one, since the tombstone of that has led here already.
    WORKLIST,  # Goes on into the rows that the plan itself adds.
    WELL_FOUNDED,  # Only takes rows that cannot depend on the candidate.
    RETRACTING,  # The binding no longer holds.
    REDERIVING,  # The binding may support a candidate.
    EMIT_PRODUCT, EMIT_FLAG, EMIT_CERTAINTY, EMIT_LOG,  # See `Clause.emit`.
) = (1 << bit for bit in range(12))  # fmt: skip
LESS, EQUAL, GREATER = 1, 2, 4
EXACTLY = 8  # A comparison reads all the digits, where two codes may stand for equal numbers.
# The first reals of a plan. The certainty before each step and then the real registers follow.
FLOOR, CEILING, THRESHOLD, FACTOR, CERTAINTIES = range(5)

# Why `join` returns.
DONE, EXTENT_FULL, CANDIDATES_FULL, BUFFER_FULL, BUFFER_PENDING, OUT_OF_FUEL = range(6)
_SUPPORTED = -1


# Reading rows in a plan


def _gather(plan: Any, operands: int, count: int, base: int) -> None:
    """Copies the registers of some operands to `base`, as a key."""
    for column in range(count):
        operand = plan[operands + column]
        plan[base + column] = plan[operand if operand >= 0 else ~operand]


def _probe(memory: Any, plan: Any, step: int, extent: Any, entering: bool, rows: int, deleted: int) -> int:
    """Returns the next row of the index's chain that the snapshot sees, or -1. It unlinks vacuumed rows."""
    index, vacuumed = ints(memory, plan[step + INDEX]), extent[VACUUMED]
    older, row = ints(memory, index[OLDER]), plan[step + CURSOR] + 0
    if entering:
        _gather(plan, plan[step + OPERANDS], extent[ARITY], plan[KEY])
        row = newest_row(memory, extent, index, plan, plan[KEY])
    while row >= 0:
        following = older[row] - 1
        while vacuumed and following >= 0 and not is_live(memory, extent, following, vacuumed):
            following = older[following] - 1
            older[row] = following + 1
        if row < rows and is_live(memory, extent, row, deleted):
            plan[step + CURSOR] = following
            break
        row = following
    return row  # type: ignore[no-any-return]


def _next_row(memory: Any, plan: Any, step: int, extent: Any, entering: bool) -> int:
    """Returns the step's next row, or -1. `entering` starts its loop again."""
    op, flags = plan[step + OP], plan[step + FLAGS]
    snapshots, snapshot = ints(memory, plan[SNAPSHOTS]), plan[step + SNAPSHOT]
    rows, deleted, primary = snapshots[snapshot], snapshots[snapshot + 1], ints(memory, extent[PRIMARY])
    if op == PROBE:
        return _probe(memory, plan, step, extent, entering, rows, deleted)
    if op == FIND:
        if not rows:
            return -1
        _gather(plan, plan[step + OPERANDS], extent[ARITY], plan[KEY])
        return row_at(memory, extent, newest_row(memory, extent, primary, plan, plan[KEY]), rows, deleted)
    # A step on a delta has the old snapshot, and the new one follows that.
    at: int = plan[step + CURSOR]
    if entering:
        plan[step + CURSOR] = at = rows if op == DELTA_ADDED else deleted if op == DELTA_REMOVED else 0
    if op == DELTA_REMOVED:
        while at < snapshots[snapshot + 3]:
            row: int = ints(memory, extent[TOMBSTONES])[at]
            plan[step + CURSOR] = at = at + 1
            if row < rows:
                return row
        return -1
    end, now = (snapshots[snapshot + 2], snapshots[snapshot + 3]) if op == DELTA_ADDED else (rows, deleted)
    if flags & WORKLIST:
        end, now = extent[ROW_COUNT], extent[DELETED_COUNT]
    while at < end:
        row = at
        plan[step + CURSOR] = at = at + 1
        if not is_live(memory, extent, row, now):
            continue
        if flags & WORKLIST:
            extent[FIRST_UNREAD] = max(extent[FIRST_UNREAD], at)
        if flags & SKIP_REPLACED and now > deleted:
            newest = newest_row(memory, extent, primary, ints(memory, extent[CELLS]), row * extent[ARITY])
            if row_at(memory, extent, newest, rows, deleted) >= 0:
                continue
        return row
    return -1


def _unify(memory: Any, plan: Any, operands: int, extent: Any, row: int) -> bool:
    """Copies a row into the unbound registers, and returns whether it agrees with the bound ones."""
    cells, arity = ints(memory, extent[CELLS]), extent[ARITY]
    for column in range(arity):
        operand = plan[operands + column]
        if operand >= 0:
            plan[operand] = cells[row * arity + column]
        elif plan[~operand] != cells[row * arity + column]:
            return False
    return True


def _precedes(memory: Any, extent: Any, row: int, head: Any, candidate: int) -> bool:
    """Whether the row is more certain than the candidate, or as certain and older, so independent of it."""
    value, limit = row_value(memory, extent, row), row_value(memory, head, candidate)
    is_older: bool = ints(memory, extent[TIMESTAMPS])[row] < ints(memory, head[TIMESTAMPS])[candidate]
    return value > limit or (value == limit and is_older)


def _read(memory: Any, plan: Any, reals: Any, step: int, entering: bool) -> float:
    """Returns the certainty of the step's next row: -inf if that does not match, and NaN if there is none."""
    extent, flags = ints(memory, plan[step + EXTENT]), plan[step + FLAGS]
    row = _next_row(memory, plan, step, extent, entering)
    if row < 0:
        if not flags & OPTIONAL:
            return math.nan
        value: float = reals[plan[step + REAL]]
    else:
        if plan[step + OP] != FIND and not _unify(memory, plan, plan[step + OPERANDS], extent, row):
            return -math.inf
        if flags & (REDERIVING | WELL_FOUNDED):
            head, register = ints(memory, plan[step + OTHER]), plan[step + CANDIDATE]
            if flags & REDERIVING:
                plan[register] = ints(memory, extent[TIMESTAMPS])[row]
            elif not _precedes(memory, extent, row, head, plan[register]):
                head[MAY_REDERIVE] = 1
                return -math.inf
        value = row_value(memory, extent, row)
    if flags & AS_CERTAINTY:
        return -value if flags & NEGATED else value
    into, parts = plan[step + INTO], extent[PARTS]
    for part in range(parts if into else 0):
        reals[into + part] = floats(memory, extent[VALUES])[row * parts + part] if row >= 0 else value
    return 1.0


def _number(memory: Any, extent: Any, code: int) -> float:
    shared = ints(memory, extent[SHARED])
    number: float = code + 0.0 if code >= 0 else floats(memory, shared[NUMBERS])[~code]
    return number


def _parts(memory: Any, extent: Any, code: int) -> tuple[float, float, float]:
    if code >= 0:
        return code + 0.0, 0.0, 0.0
    parts, at = floats(memory, ints(memory, extent[SHARED])[NUMBER_PARTS]), 3 * ~code
    return parts[at], parts[at + 1], parts[at + 2]


def _compare(memory: Any, plan: Any, step: int) -> bool:
    extent, operands = ints(memory, plan[step + EXTENT]), plan[step + OPERANDS]
    left, right = plan[operands], plan[operands + 1]
    first, second = plan[left], plan[right]
    if plan[step + FLAGS] & EXACTLY and (first < 0 or second < 0):
        a, a_tail, a_error = _parts(memory, extent, first)
        b, b_tail, b_error = _parts(memory, extent, second)
        excess = gap(a, a_tail, a_error, b, b_tail, b_error)
        return bool(plan[step + FLAGS] & (LESS if excess < 0 else GREATER if excess > 0 else EQUAL))
    is_less = first != second and _number(memory, extent, first) < _number(memory, extent, second)
    passes: bool = plan[step + FLAGS] & (EQUAL if first == second else LESS if is_less else GREATER) != 0
    return passes


def _write_buffer(memory: Any, plan: Any, reals: Any, step: int, certainty: float) -> None:
    """Appends the binding to the buffer of a `Compute`."""
    cells, values = ints(memory, plan[step + EXTENT]), floats(memory, plan[step + OTHER])
    at, width, count = plan[step + CURSOR], plan[REGISTER_COUNT], plan[REAL_COUNT]
    registers, first_real = plan[REGISTERS], plan[step + REAL]
    for position in range(width):
        cells[at * width + position] = plan[registers + position]
    for position in range(count):
        values[at * (count + 1) + position] = reals[first_real + position]
    values[at * (count + 1) + count] = certainty
    plan[step + CURSOR] = at + 1


def _read_buffer(memory: Any, plan: Any, reals: Any, step: int, entering: bool) -> float:
    """Takes the next binding from the buffer, and returns its certainty, or NaN at the end."""
    cells, values = ints(memory, plan[step + EXTENT]), floats(memory, plan[step + OTHER])
    at, width, count = 0 if entering else plan[step + CURSOR], plan[REGISTER_COUNT], plan[REAL_COUNT]
    registers, first_real = plan[REGISTERS], plan[step + REAL]
    if at >= plan[step + END]:
        return math.nan
    for position in range(width):
        plan[registers + position] = cells[at * width + position]
    for position in range(count):
        reals[first_real + position] = values[at * (count + 1) + position]
    plan[step + CURSOR] = at + 1
    certainty: float = values[at * (count + 1) + count]
    return certainty


# Emitting rows to the head


def _emitted_value(memory: Any, plan: Any, reals: Any, step: int, certainty: float) -> float:
    flags = plan[step + FLAGS]
    if flags & EMIT_CERTAINTY:
        value = certainty
    elif flags & (EMIT_PRODUCT | EMIT_FLAG) and certainty <= reals[THRESHOLD]:
        value = 0.0
    else:
        value = reals[FACTOR] * certainty if flags & EMIT_PRODUCT else reals[FACTOR]
        register, real = plan[step + INTO], plan[step + REAL]
        if register:
            value *= _number(memory, ints(memory, plan[step + EXTENT]), plan[register])
        elif real:
            value *= reals[real]
    if flags & EMIT_LOG:
        return math.inf if value >= 1 else -math.log1p(-value)
    return value


def _emitted_term(memory: Any, plan: Any, reals: Any, step: int, extent: Any) -> tuple[float, float, float]:
    """Returns the head, the tail and the error of a term of an exact sum."""
    register, real = plan[step + INTO], plan[step + REAL]
    if register:
        return _parts(memory, extent, plan[register])
    return (reals[real], reals[real + 1], reals[real + 2]) if real else (0.0, 0.0, 0.0)


def _enqueue(memory: Any, plan: Any, reals: Any, step: int, certainty: float) -> None:
    extent, item = ints(memory, plan[step + EXTENT]), plan[QUEUED]
    index, base = ints(memory, extent[PRIMARY]), plan[QUEUE] + item * (extent[ARITY] + 1) + 1
    _gather(plan, plan[step + OPERANDS], extent[ARITY], base)
    plan[base - 1] = hashed = key_hash(index, plan, base)
    if is_compiled():
        prefetch(ints(memory, index[SLOTS]), first_slot(index, hashed))
    at, size = plan[QUEUE_VALUES] + item, plan[QUEUE_SIZE]
    if extent[MERGE] == EXACT_SUM:
        reals[at], reals[at + size], reals[at + 2 * size] = _emitted_term(memory, plan, reals, step, extent)
    else:
        reals[at] = _emitted_value(memory, plan, reals, step, certainty)
    plan[QUEUED] = item + 1


def _rehash_queue(memory: Any, plan: Any) -> None:
    """Hashes the queued keys again, since their extent may have been resized while the join was stopped."""
    for item in range(plan[DRAINED], plan[QUEUED]):
        extent = ints(memory, plan[plan[LAST_STEP] + EXTENT])
        base = plan[QUEUE] + item * (extent[ARITY] + 1) + 1
        plan[base - 1] = key_hash(ints(memory, extent[PRIMARY]), plan, base)


def _drop_duplicates(memory: Any, plan: Any, reals: Any, extent: Any) -> None:
    """Drops the queued rows whose own slots show that they are certain already.

    Merging would do the same, but with a branch that is mispredicted half of the time.
    """
    index = ints(memory, extent[PRIMARY])
    if not index[DIRECT_BITS] or extent[HAS_VALUES] or extent[DELETED_COUNT] or extent[MERGE] > CF_SUM:
        return
    slots, width, kept = ints(memory, index[SLOTS]), extent[ARITY] + 1, plan[DRAINED] + 0
    queue, values = plan[QUEUE], plan[QUEUE_VALUES]
    for item in range(kept, plan[QUEUED]):
        hashed, value = plan[queue + item * width], reals[values + item]
        for position in range(width):
            plan[queue + kept * width + position] = plan[queue + item * width + position]
        reals[values + kept] = value
        kept += (hashed >= 0) | (slots[first_slot(index, hashed)] == 0) | (value != 1)
    plan[QUEUED] = kept


def _prefetch_rows(memory: Any, plan: Any, extent: Any) -> None:
    """Prefetches the rows of the queued keys, whose slots have arrived by now."""
    index = ints(memory, extent[PRIMARY])
    slots, mask, arity, queue = ints(memory, index[SLOTS]), index[MASK], extent[ARITY], plan[QUEUE]
    for item in range(plan[QUEUED]):
        hashed = plan[queue + item * (arity + 1)]
        if hashed < 0:  # Its slot needs no comparison with the row.
            continue
        slot = hashed & mask
        while slots[slot] and slots[slot] ^ hashed > MAX_ROWS:
            slot = (slot + 1) & mask
        if slots[slot]:
            row = (slots[slot] & MAX_ROWS) - 1
            prefetch(ints(memory, extent[CELLS]), row * arity)
            if extent[HAS_VALUES]:
                prefetch(floats(memory, extent[VALUES]), row * extent[PARTS])
            if extent[DELETED_COUNT]:
                prefetch(ints(memory, extent[DELETED_AT]), row)


def _add_term(
    memory: Any, extent: Any, slot: int, row: int, reals: Any, term: int, sign: float, plan: Any, base: int
) -> int:
    """Adds the queued term at this real to an exact sum, or with a sign of -1 takes it out."""
    values = floats(memory, extent[VALUES])
    partials, links = floats(memory, extent[PARTIALS]), ints(memory, extent[LINKS])
    if not has_free_nodes(links):
        return EXTENT_FULL
    tail, error = reals[term + plan[QUEUE_SIZE]], reals[term + 2 * plan[QUEUE_SIZE]]
    terms, errors, total_error, count, approximate = 0, 0, 0.0, sign, sign if error < 0 else 0.0
    if row >= 0:
        at = row * SUM_PARTS
        terms, errors = int(values[at + TERM_LIST]), int(values[at + ERROR_LIST])
        total_error, count = values[at + SUM_ERROR], count + values[at + TERM_COUNT]
        approximate += values[at + APPROXIMATE_COUNT]
    terms, total = add_exactly(partials, links, terms, sign * reals[term])
    if tail != 0:
        terms, total = add_exactly(partials, links, terms, sign * tail)
    if error != 0:
        errors, total_error = add_exactly(partials, links, errors, sign * abs(error))
    if count == 0:
        delete_row(memory, extent, row)
        return DONE
    at = store_row(memory, extent, slot, plan[base - 1], row, total, plan, base) * SUM_PARTS
    values[at + SUM_TAIL], values[at + SUM_ERROR] = tail_of_sum(partials, links, terms, total), total_error
    values[at + TERM_COUNT], values[at + APPROXIMATE_COUNT] = count, approximate
    values[at + TERM_LIST], values[at + ERROR_LIST] = terms + 0.0, errors + 0.0
    return DONE


def _add_candidate(memory: Any, candidates: Any, row: int, plan: Any, base: int) -> int:
    index = ints(memory, candidates[PRIMARY])
    hashed = key_hash(index, plan, base)
    slot = find_slot(memory, candidates, index, plan, base, hashed)
    if live_row(memory, candidates, slot) < 0:
        if candidates[ROW_COUNT] >= candidates[ROW_LIMIT]:
            return CANDIDATES_FULL
        candidate = store_row(memory, candidates, slot, hashed, -1, math.nan, plan, base)
        ints(memory, candidates[TIMESTAMPS])[candidate] = row
    return DONE


def _merge(memory: Any, plan: Any, reals: Any, step: int, extent: Any, base: int, at: int) -> int:
    """Merges the real `at` into the row with the key at `base`. If retracting, that becomes a candidate."""
    flags, merge, value = plan[step + FLAGS], extent[MERGE], reals[at]
    slot = find_slot(memory, extent, ints(memory, extent[PRIMARY]), plan, base, plan[base - 1])
    row = live_row(memory, extent, slot)
    if extent[ROW_COUNT] >= extent[ROW_LIMIT] and not flags & REDERIVING:
        return EXTENT_FULL
    if merge == EXACT_SUM:
        return _add_term(
            memory, extent, slot, row, reals, at, -1.0 if flags & RETRACTING else 1.0, plan, base
        )
    old = row_value(memory, extent, row) if row >= 0 else math.nan
    if flags & RETRACTING:
        may_fall = row >= 0 and (value >= old or (merge == CF_SUM and old < 1) or merge == LOG_SUM)
        return _add_candidate(memory, ints(memory, plan[step + OTHER]), row, plan, base) if may_fall else DONE
    residue = 0.0
    if not math.isnan(old):
        if has_residue(extent, old) and has_residue(extent, value):
            value, residue = add_evidence(old, floats(memory, extent[RESIDUES])[row], value, merge == LOG_SUM)
        else:
            value = max(value, old)
    if value != old and not flags & REDERIVING:
        row = store_row(memory, extent, slot, plan[base - 1], row, value, plan, base)
    if has_residue(extent, value):
        floats(memory, extent[RESIDUES])[row] = residue
    if flags & REDERIVING:
        floats(memory, extent[VALUES])[row] = value
        if flags & WELL_FOUNDED:
            head = ints(memory, plan[step + OTHER])
            is_enough = value >= row_value(memory, head, ints(memory, extent[TIMESTAMPS])[row])
            head[MAY_REDERIVE] |= not is_enough
        else:
            is_enough = value == 1 and merge != LOG_SUM and flags & (EMIT_CERTAINTY | EMIT_PRODUCT) != 0
        return _SUPPORTED if is_enough else DONE
    return DONE


def _drain(memory: Any, plan: Any, reals: Any) -> int:
    """Merges the queued rows into the extent, and returns the status."""
    step, status = plan[LAST_STEP], DONE
    extent = ints(memory, plan[step + EXTENT])
    if is_compiled():
        if not plan[step + FLAGS] & (RETRACTING | REDERIVING):
            _drop_duplicates(memory, plan, reals, extent)
        _prefetch_rows(memory, plan, extent)
    for item in range(plan[DRAINED], plan[QUEUED]):
        base = plan[QUEUE] + item * (extent[ARITY] + 1) + 1
        status = _merge(memory, plan, reals, step, extent, base, plan[QUEUE_VALUES] + item)
        if status > 0:
            plan[DRAINED] = item
            return status
    plan[DRAINED] = plan[QUEUED] = 0
    return status


def join(memory: Any, block: int, fuel: int) -> int:
    """Runs a plan until it is done or needs Python, and returns the status. Another call resumes it."""
    plan = ints(memory, block)
    reals = floats(memory, plan[REALS])
    depth, entering, status = plan[DEPTH] + 0, plan[ENTERING] != 0, OUT_OF_FUEL
    _rehash_queue(memory, plan)
    for _ in range(fuel):
        if plan[QUEUED] >= plan[QUEUE_SIZE] or (depth < 0 and plan[QUEUED]):
            outcome = _drain(memory, plan, reals)
            if outcome > 0:
                status = outcome
                break
            has_worklist = plan[STEPS + OP] == DELTA_ADDED and plan[STEPS + FLAGS] & WORKLIST != 0
            if outcome == _SUPPORTED or (depth < 0 and has_worklist):
                depth, entering = 0, False
        if depth < 0:
            last = plan[LAST_STEP]
            if plan[last + OP] == WRITE_BUFFER and plan[last + CURSOR]:
                status = BUFFER_PENDING
            else:
                depth, entering, status = 0, True, DONE
            break
        step = STEPS + depth * STEP_SIZE
        op, certainty, found = plan[step + OP], reals[CERTAINTIES + depth], math.nan
        if op == EMIT:
            if certainty <= reals[CEILING]:
                _enqueue(memory, plan, reals, step, certainty)
        elif op == READ_BUFFER:
            found = _read_buffer(memory, plan, reals, step, entering)
        elif op <= FIND:
            found = _read(memory, plan, reals, step, entering)
        elif op == COPY:
            operands = plan[step + OPERANDS]
            target, source = plan[operands], plan[operands + 1]
            plan[target], found = plan[source], 1.0
        elif op == COMPARE:
            found = 1.0 if _compare(memory, plan, step) else -math.inf
        elif plan[step + CURSOR] < plan[step + END]:
            _write_buffer(memory, plan, reals, step, certainty)
        else:
            status = BUFFER_FULL
            break
        entering = found > reals[FLOOR]
        if entering:
            depth += 1
            reals[CERTAINTIES + depth] = min(certainty, found)
        elif op > PROBE or math.isnan(found):
            depth = plan[step + BACKTRACK] + 0
    plan[DEPTH], plan[ENTERING] = depth, entering
    return status
