"""The layout of a view's script, and the resumable interpreter that brings views up to date in one call.

It only returns to Python for a new join plan, more room, a `Compute` or a long join.
"""

from typing import Any  # noqa: I001

from expert.util.intrinsics import ints
from expert.datalog.vm import join_kernel as plans
from expert.datalog.vm.join_kernel import DONE, DELTA_REMOVED, DELTA_ADDED, PROBE, OUT_OF_FUEL, join
from expert.datalog.vm.storage_kernel import (
    NOTIFIED, ARITY, CELLS, DELETED_COUNT, FIRST_DUE, GENERATION, INDEXED, DELETED_MARK, MASK, MAY_REDERIVE,
    PRIMARY, CHAIN_SIZE, ROW_COUNT, FIRST_UNREAD, SLOTS, CANDIDATES, HAS_UNCERTAIN, VALUES, notify,
    extend_index, key_hash, put_rows,
)  # fmt: skip
from expert.util import switches

# A clause's progress: this header, a window for each literal, and one for a driver that is not a literal.
HEAD, HAS_RUN, STATE, GENERATIONS, NEEDS_UNCERTAIN, LAST_WINDOW, LITERALS = range(7)
# A window has three snapshots of its source: at the clause's last run, now, and the old rows that still live.
# Each is a count of rows, followed by a count of tombstones. The deltas lie between OLD and NEW.
OLD, NEW, SURVIVING, SOURCE, ROLE, WINDOW_SIZE = 0, 2, 4, 6, 7, 8
# A literal's role: it needs a row to give a binding, or it holds some of the clause's certainties.
SCANNED, HOLDS_CERTAINTY = 1, 2
# A clause's state: it had bindings when it last ran, or it starts from nothing; and it may have some now.
CONTINUING, STARTING, POSSIBLE = 1, 2, 4

# A script: this header after FIRST_DUE, the scripts of the views that it asks for keys, and instructions.
START, END, PC, CALLER, IDLE, AGAIN, SOURCES = range(FIRST_DUE + 1, FIRST_DUE + 8)
# The fields of an instruction, and its opcodes.
DUE, OP, SUBJECT, NEEDS, DRIVER, WINDOW, JUMP, PLAN, PLAN_GENERATIONS, INSTRUCTION_SIZE = range(10)
(
    # The subject of these is a clause's progress.
    ADVANCE,  # Advances its snapshots, and jumps if there is nothing new.
    ADVANCE_AND_BEGIN,  # The same, for a clause that is about to emit its bindings.
    RUN_JOIN,  # Runs a plan, if the clause is in the state that it needs and the driver has rows.
    CATCH_UP,  # Takes as read the rows that a worklist join has been through.
    COPY_PROGRESS,  # Copies the progress whose handle is in WINDOW.
    # The subject of these is an extent.
    NOTIFY,  # Makes its readers due, if it has changed.
    CALL_IF_CHANGED,  # Calls Python if it has changed.
    MARK_DELETED,  # Notes how many tombstones it has.
    RESERVE,  # Calls Python unless it has room for all its candidates.
    APPLY_CANDIDATES,  # Gives its candidates their rederived values.
    DELETE_UNSUPPORTED,  # Deletes those of its candidates whose values would fall.
    # These have none.
    REPEAT,  # Jumps if there were any candidates.
    CALL_PYTHON,
    TASK,  # Ends one task and starts the next, whose length is its jump.
) = range(14)  # fmt: skip
# What drives the outermost loop of a join, besides DELTA_ADDED and DELTA_REMOVED.
FROM_ALL, FROM_WORKLIST, FROM_CANDIDATES, FROM_DELETED = range(-4, 0)

# A schedule: this header, and then the scripts in order.
CURRENT, POSITION, LENGTH, SCRIPTS = range(4)

NEEDS_PYTHON = OUT_OF_FUEL + 1
"""The status when the current script's last instruction is left to Python."""

_FUEL_FOR_A_JOIN = 500


def _catch_up(progress: Any, window: int, extent: Any) -> None:
    progress[window + NEW] = extent[FIRST_UNREAD] = extent[ROW_COUNT]
    progress[window + NEW + 1] = progress[window + SURVIVING + 1] = extent[DELETED_COUNT]


def advance_snapshots(memory: Any, progress: Any) -> bool:
    """Advances a clause's snapshots, and returns whether any of its sources has changed."""
    has_changed, had_rows, has_rows = False, progress[HAS_RUN] != 0, True
    may_emit = progress[NEEDS_UNCERTAIN] == 0
    generations, window = 0, LITERALS
    while window < progress[LAST_WINDOW]:
        if progress[window + SOURCE]:
            extent, role = ints(memory, progress[window + SOURCE]), progress[window + ROLE]
            progress[window + OLD] = progress[window + SURVIVING] = rows = progress[window + NEW]
            progress[window + OLD + 1] = deleted = progress[window + NEW + 1]
            if rows != extent[ROW_COUNT] or deleted != extent[DELETED_COUNT]:
                has_changed = True
                _catch_up(progress, window, extent)
            if role & SCANNED:
                had_rows &= rows != deleted
                has_rows &= extent[ROW_COUNT] != extent[DELETED_COUNT]
            if role & HOLDS_CERTAINTY:
                may_emit |= extent[HAS_UNCERTAIN] != 0
            generations += extent[GENERATION]
        window += WINDOW_SIZE
    progress[GENERATIONS] = generations
    progress[STATE] = CONTINUING if had_rows and may_emit else STARTING
    progress[STATE] |= POSSIBLE if has_rows and may_emit else 0
    return has_changed


def _candidate_count(memory: Any, extent: Any) -> int:
    count: int = ints(memory, extent[CANDIDATES])[ROW_COUNT] + 0 if extent[CANDIDATES] else 0
    return count


def _has_driver_rows(memory: Any, progress: Any, driver: int, window: int) -> bool:
    """Whether the driver has rows. For one that is not a literal, it first sets the window to them."""
    head = ints(memory, progress[HEAD])
    if driver == FROM_CANDIDATES:
        progress[window + OLD] = progress[window + OLD + 1] = progress[window + NEW + 1] = 0
        progress[window + NEW] = _candidate_count(memory, head)
    elif driver == FROM_DELETED:
        progress[window + OLD], progress[window + OLD + 1] = head[ROW_COUNT], head[DELETED_MARK]
        progress[window + NEW + 1] = head[DELETED_COUNT] if head[MAY_REDERIVE] else 0
    found: bool = True
    if driver == DELTA_ADDED or driver == FROM_CANDIDATES:  # noqa: SIM109
        found = progress[window + OLD] < progress[window + NEW]
    elif driver == DELTA_REMOVED or driver == FROM_DELETED:  # noqa: SIM109
        found = progress[window + OLD + 1] < progress[window + NEW + 1]
    elif driver == FROM_WORKLIST:
        found = progress[window + OLD] < head[ROW_COUNT]
    return found


def _update_indexes(memory: Any, plan: Any) -> bool:
    """Brings the plan's indexes up to date, and returns True, if that is quick and they have room."""
    step = plans.STEPS
    while step < plan[plans.LAST_STEP]:
        if plan[step + plans.OP] == PROBE:
            extent, index = plan[step + plans.EXTENT], plan[step + plans.INDEX]
            rows, header = ints(memory, extent)[ROW_COUNT], ints(memory, index)
            if rows > header[INDEXED] and (
                rows > header[CHAIN_SIZE]
                or rows > header[INDEXED] + switches.MOST_STEPS_IN_KERNEL
                or extend_index(memory, extent, index) > 0
            ):
                return False
        step += plans.STEP_SIZE
    return True


def _apply_candidates(memory: Any, block: int, only_deletes: int) -> None:
    """Puts the candidates' values into the extent, and empties the candidates."""
    extent = ints(memory, block)
    candidates = ints(memory, extent[CANDIDATES])
    put_rows(memory, block, candidates[CELLS], candidates[VALUES], candidates[ROW_COUNT], only_deletes)
    index = ints(memory, candidates[PRIMARY])
    slots = ints(memory, index[SLOTS])
    # Emptying the run of slots from each key's first choice costs no more than the keys did.
    for row in range(candidates[ROW_COUNT]):
        slot = key_hash(index, ints(memory, candidates[CELLS]), row * candidates[ARITY]) & index[MASK]
        while slots[slot]:
            slots[slot], slot = 0, (slot + 1) & index[MASK]
    candidates[ROW_COUNT] = 0


def _execute_on_clause(memory: Any, script: Any, pc: int) -> bool:
    """Executes an instruction on a clause, and returns whether there is a plan to run."""
    op, progress, window = script[pc + OP], ints(memory, script[pc + SUBJECT]), script[pc + WINDOW]
    if op <= ADVANCE_AND_BEGIN:
        if not advance_snapshots(memory, progress) and progress[HAS_RUN]:
            script[PC] = pc + script[pc + JUMP]
        progress[HAS_RUN] |= op == ADVANCE_AND_BEGIN
    elif op == COPY_PROGRESS:
        for position in range(progress[LAST_WINDOW]):
            progress[position] = ints(memory, window)[position]
    elif progress[STATE] & script[pc + NEEDS] == script[pc + NEEDS]:
        if op == RUN_JOIN:
            return _has_driver_rows(memory, progress, script[pc + DRIVER], window)
        _catch_up(progress, window, ints(memory, progress[HEAD]))
    return False


def _execute_on_extent(memory: Any, script: Any, pc: int) -> bool:
    """Executes an instruction on an extent, and returns whether Python is needed."""
    op, extent = script[pc + OP], ints(memory, script[pc + SUBJECT])
    has_changed: bool = extent[ROW_COUNT] + extent[DELETED_COUNT] != extent[NOTIFIED]
    if op == CALL_IF_CHANGED:
        return has_changed
    if op == NOTIFY:
        if has_changed:
            notify(memory, extent)
    elif op == MARK_DELETED:
        extent[DELETED_MARK], extent[MAY_REDERIVE] = extent[DELETED_COUNT], 0
    elif _candidate_count(memory, extent):
        if op == RESERVE:
            needed = extent[ROW_COUNT] + _candidate_count(memory, extent)
            is_full: bool = needed > ints(memory, extent[PRIMARY])[CHAIN_SIZE]
            return is_full
        _apply_candidates(memory, script[pc + SUBJECT], op == DELETE_UNSUPPORTED)
        script[AGAIN] |= op == DELETE_UNSUPPORTED
    return False


def _next_script(memory: Any, block: int) -> int:
    """Returns the script to go on with: a source that is due, this one if it is, or else its caller."""
    script = ints(memory, block)
    for position in range(SOURCES, script[START]):
        source = ints(memory, script[position])
        if source[FIRST_DUE] < source[END]:
            source[CALLER] = block
            return script[position]  # type: ignore[no-any-return]
    pc = script[FIRST_DUE] + 0
    while pc < script[END] and not script[pc + DUE]:
        pc += script[pc + JUMP]
    script[FIRST_DUE] = pc + script[pc + JUMP]
    if pc == script[END]:
        return script[CALLER]  # type: ignore[no-any-return]
    script[pc + DUE], script[PC] = 0, pc + INSTRUCTION_SIZE
    return block


def _execute(memory: Any, schedule: Any) -> int:
    """Executes one instruction. Returns the plan that it calls for, 0 for none, or -1 if Python is needed."""
    script = ints(memory, schedule[CURRENT])
    pc = script[PC]
    op = script[pc + OP]
    if op == TASK:
        schedule[CURRENT] = _next_script(memory, schedule[CURRENT])
        return 0
    script[PC] = pc + INSTRUCTION_SIZE
    if op == REPEAT:
        if script[AGAIN]:
            script[AGAIN], script[PC] = 0, pc + script[pc + JUMP]
    elif op >= NOTIFY:
        return -1 if op == CALL_PYTHON or _execute_on_extent(memory, script, pc) else 0
    elif _execute_on_clause(memory, script, pc):
        plan: int = script[pc + PLAN]
        progress = ints(memory, script[pc + SUBJECT])
        is_current = plan != 0 and script[pc + PLAN_GENERATIONS] == progress[GENERATIONS]
        return plan if is_current and _update_indexes(memory, ints(memory, plan)) else -1
    return 0


def _enter_next_script(memory: Any, schedule: Any) -> bool:
    """Goes on to the schedule's next script that is due. At the end it rewinds, and returns False."""
    while schedule[POSITION] < schedule[LENGTH]:
        block = schedule[SCRIPTS + schedule[POSITION]]
        schedule[POSITION] += 1
        script = ints(memory, block)
        script[IDLE] = script[CALLER] = 0
        if script[FIRST_DUE] < script[END]:
            schedule[CURRENT] = block
            return True
    schedule[POSITION] = 0
    return False


def run_schedule(memory: Any, block: int, is_plan: int, fuel: int) -> int:
    """Runs a schedule, or just one plan, and returns the status. Another call resumes it.

    Both go through one call of `join`, so that it is compiled only once.
    """
    schedule = ints(memory, block)
    while fuel > 0:
        if not (is_plan or schedule[CURRENT] or _enter_next_script(memory, schedule)):
            return DONE
        plan = block if is_plan else _execute(memory, schedule)
        if plan > 0:
            status = join(memory, plan, fuel if is_plan else switches.MOST_STEPS_IN_KERNEL)
            if is_plan:
                return status
            if status != DONE:
                return NEEDS_PYTHON
            fuel -= _FUEL_FOR_A_JOIN
        elif plan < 0:
            return NEEDS_PYTHON
        fuel -= 1
    return OUT_OF_FUEL
