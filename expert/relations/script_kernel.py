"""The layout of a view's script, and the resumable loop that brings views up to date in one call.

It does all that is routine. The rest, such as making a plan or finding room, it leaves to Python.
"""

from typing import Any  # noqa: I001

from expert.intrinsics import ints
from expert.relations import join_kernel as plans
from expert.relations.join_kernel import DONE, GONE, NEWS, PROBE, RESTING, join
from expert.relations.table_kernel import (
    ANNOUNCED, ARITY, CELLS, DEATHS, FIRST_DUE, GENERATION, INDEXED, MARK, MASK, OVERLOOKED, PRIMARY, REACH,
    ROWS, SEEN, SLOTS, SUSPECTS, UNSURE, VALUES, announce, extend, key_hash, put,
)  # fmt: skip

# What a clause has seen: this header, a slot for each literal, and one for a driver that is not a literal.
HEAD, HAS_RUN, STATE, GENERATIONS, NEEDS_DOUBT, LAST_SLOT, LITERALS = range(7)
# A slot has three moments: when the clause last looked, now, and the rows of then that still live.
OLD, NEW, KEPT, SOURCE, ROLE, STRIDE = 0, 2, 4, 6, 7, 8
# A literal's role: it needs a row to give a binding, or it holds some of the clause's certainties.
SCANNED, WEIGHTY = 1, 2
# A clause's state: it had bindings when it last ran, or it starts from nothing; and it may have some now.
CONTINUING, STARTING, POSSIBLE = 1, 2, 4

# A script: this header after FIRST_DUE, the scripts of the views that it asks for keys, and instructions.
START, END, AT, CALLER, IDLE, AGAIN, ASKED = range(FIRST_DUE + 1, FIRST_DUE + 8)
DUE, OP, SUBJECT, NEEDS, DRIVER, SLOT, JUMP, PLAN, MADE, SIZE = range(10)
(
    # The subject of these is a clause.
    LOOK,  # Moves its moments on, and jumps if there is nothing new.
    BEGIN,  # The same, for a clause that is about to offer its bindings.
    PASS,  # Runs a plan, if the clause is in the state that it needs and the driver has rows.
    CATCH_UP,  # Takes as seen the rows that a plan has followed.
    SHADOW,  # Copies what another clause, in SLOT, has seen.
    # The subject of these is a table.
    ANNOUNCE,  # Makes its readers due, if it has changed.
    REPORT,  # Goes to Python if it has changed.
    NOTE_DEATHS,
    RESERVE,  # Goes to Python unless it has room for all its suspects.
    SETTLE,  # Gives its suspects the values that were worked out again.
    PRUNE,  # Removes those of its suspects whose values would fall.
    # These have none.
    REPEAT,  # Jumps if there were any suspects.
    YIELD,  # Goes to Python.
    TASK,  # Ends one task and starts the next, whose length is its jump.
) = range(14)  # fmt: skip
# The drivers, besides NEWS and GONE.
EVERYTHING, FOLLOWED, SUSPECTED, BEREAVED = range(-4, 0)

# A route: this header, and then the scripts in order.
CURRENT, PLACE, LENGTH, SCRIPTS = range(4)

STUCK = RESTING + 1
"""The last instruction of the current script is left to Python."""

# Longer work goes through Python, which counts it against the limits.
_QUICK = 2000
_STEPS_FOR_A_PASS = 500


def _catch_up(seen: Any, slot: int, table: Any) -> None:
    seen[slot + NEW] = table[SEEN] = table[ROWS]
    seen[slot + NEW + 1] = seen[slot + KEPT + 1] = table[DEATHS]


def look(memory: Any, seen: Any) -> bool:
    """Makes what was now the old moment. Returns whether any table has changed since."""
    has_changed, had_rows, has_rows, may_offer = False, seen[HAS_RUN] != 0, True, seen[NEEDS_DOUBT] == 0
    generations, slot = 0, LITERALS
    while slot < seen[LAST_SLOT]:
        if seen[slot + SOURCE]:
            table, role = ints(memory, seen[slot + SOURCE]), seen[slot + ROLE]
            seen[slot + OLD] = seen[slot + KEPT] = rows = seen[slot + NEW]
            seen[slot + OLD + 1] = deaths = seen[slot + NEW + 1]
            if rows != table[ROWS] or deaths != table[DEATHS]:
                has_changed = True
                _catch_up(seen, slot, table)
            if role & SCANNED:
                had_rows &= rows != deaths
                has_rows &= table[ROWS] != table[DEATHS]
            if role & WEIGHTY:
                may_offer |= table[UNSURE] != 0
            generations += table[GENERATION]
        slot += STRIDE
    seen[GENERATIONS] = generations
    seen[STATE] = (CONTINUING if had_rows and may_offer else STARTING) | (
        POSSIBLE if has_rows and may_offer else 0
    )
    return has_changed


def _suspect_count(memory: Any, table: Any) -> int:
    count: int = ints(memory, table[SUSPECTS])[ROWS] + 0 if table[SUSPECTS] else 0
    return count


def _is_driven(memory: Any, seen: Any, driver: int, slot: int) -> bool:
    """Whether the driver has rows. For one that is not a literal, it sets the moments around them."""
    head = ints(memory, seen[HEAD])
    if driver == SUSPECTED:
        seen[slot + OLD] = seen[slot + OLD + 1] = seen[slot + NEW + 1] = 0
        seen[slot + NEW] = _suspect_count(memory, head)
    elif driver == BEREAVED:
        seen[slot + OLD], seen[slot + OLD + 1] = head[ROWS], head[MARK]
        seen[slot + NEW + 1] = head[DEATHS] if head[OVERLOOKED] else 0
    found: bool = True
    if driver == NEWS or driver == SUSPECTED:  # noqa: SIM109
        found = seen[slot + OLD] < seen[slot + NEW]
    elif driver == GONE or driver == BEREAVED:  # noqa: SIM109
        found = seen[slot + OLD + 1] < seen[slot + NEW + 1]
    elif driver == FOLLOWED:
        found = seen[slot + OLD] < head[ROWS]
    return found


def _has_indexes(memory: Any, plan: Any) -> bool:
    """Brings the plan's indexes up to date, if that is quick and they have room."""
    step = plans.STEPS
    while step < plan[plans.LAST]:
        if plan[step + plans.OP] == PROBE:
            table, index = plan[step + plans.TABLE], plan[step + plans.INDEX]
            rows, header = ints(memory, table)[ROWS], ints(memory, index)
            if rows > header[INDEXED] and (
                rows > header[REACH] or rows > header[INDEXED] + _QUICK or extend(memory, table, index) > 0
            ):
                return False
        step += plans.STEP
    return True


def _settle(memory: Any, block: int, only_falls: int) -> None:
    suspects = ints(memory, ints(memory, block)[SUSPECTS])
    put(memory, block, suspects[CELLS], suspects[VALUES], suspects[ROWS], only_falls)
    index = ints(memory, suspects[PRIMARY])
    slots = ints(memory, index[SLOTS])
    # Emptying the run of slots from each key's first choice costs no more than the keys did.
    for row in range(suspects[ROWS]):
        slot = key_hash(index, ints(memory, suspects[CELLS]), row * suspects[ARITY]) & index[MASK]
        while slots[slot]:
            slots[slot], slot = 0, (slot + 1) & index[MASK]
    suspects[ROWS] = 0


def _on_clause(memory: Any, script: Any, at: int) -> bool:
    """Returns whether there is a plan to run."""
    op, seen, slot = script[at + OP], ints(memory, script[at + SUBJECT]), script[at + SLOT]
    if op <= BEGIN:
        if not look(memory, seen) and seen[HAS_RUN]:
            script[AT] = at + script[at + JUMP]
        seen[HAS_RUN] |= op == BEGIN
    elif op == SHADOW:
        for place in range(seen[LAST_SLOT]):
            seen[place] = ints(memory, slot)[place]
    elif seen[STATE] & script[at + NEEDS] == script[at + NEEDS]:
        if op == PASS:
            return _is_driven(memory, seen, script[at + DRIVER], slot)
        _catch_up(seen, slot, ints(memory, seen[HEAD]))
    return False


def _on_table(memory: Any, script: Any, at: int) -> bool:
    """Returns whether Python is needed."""
    op, table = script[at + OP], ints(memory, script[at + SUBJECT])
    has_changed: bool = table[ROWS] + table[DEATHS] != table[ANNOUNCED]
    if op == REPORT:
        return has_changed
    if op == ANNOUNCE:
        if has_changed:
            announce(memory, table)
    elif op == NOTE_DEATHS:
        table[MARK], table[OVERLOOKED] = table[DEATHS], 0
    elif _suspect_count(memory, table):
        if op == RESERVE:
            needed = table[ROWS] + _suspect_count(memory, table)
            is_full: bool = needed > ints(memory, table[PRIMARY])[REACH]
            return is_full
        _settle(memory, script[at + SUBJECT], op == PRUNE)
        script[AGAIN] |= op == PRUNE
    return False


def _next_script(memory: Any, block: int) -> int:
    """Between tasks: a source that is due, or this script at its first task that is, or else its caller."""
    script = ints(memory, block)
    for place in range(ASKED, script[START]):
        source = ints(memory, script[place])
        if source[FIRST_DUE] < source[END]:
            source[CALLER] = block
            return script[place]  # type: ignore[no-any-return]
    at = script[FIRST_DUE] + 0
    while at < script[END] and not script[at + DUE]:
        at += script[at + JUMP]
    script[FIRST_DUE] = at + script[at + JUMP]
    if at == script[END]:
        return script[CALLER]  # type: ignore[no-any-return]
    script[at + DUE], script[AT] = 0, at + SIZE
    return block


def _step(memory: Any, route: Any) -> int:
    """Obeys one instruction. Returns the plan that it calls for, 0 for none, or -1 if Python is needed."""
    script = ints(memory, route[CURRENT])
    at = script[AT]
    op = script[at + OP]
    if op == TASK:
        route[CURRENT] = _next_script(memory, route[CURRENT])
        return 0
    script[AT] = at + SIZE
    if op == REPEAT:
        if script[AGAIN]:
            script[AGAIN], script[AT] = 0, at + script[at + JUMP]
    elif op >= ANNOUNCE:
        return -1 if op == YIELD or _on_table(memory, script, at) else 0
    elif _on_clause(memory, script, at):
        plan: int = script[at + PLAN]
        is_current = plan != 0 and script[at + MADE] == ints(memory, script[at + SUBJECT])[GENERATIONS]
        return plan if is_current and _has_indexes(memory, ints(memory, plan)) else -1
    return 0


def _enter(memory: Any, route: Any) -> bool:
    """Goes on to the route's next script that is due. At the end it is ready to start again."""
    while route[PLACE] < route[LENGTH]:
        block = route[SCRIPTS + route[PLACE]]
        route[PLACE] += 1
        script = ints(memory, block)
        script[IDLE] = script[CALLER] = 0
        if script[FIRST_DUE] < script[END]:
            route[CURRENT] = block
            return True
    route[PLACE] = 0
    return False


def advance(memory: Any, block: int, is_plan: int, patience: int) -> int:
    """Runs a route, or just one plan. If it returns early, calling it again carries on from there.

    Both go through one call of `join`, so that it is compiled only once.
    """
    route = ints(memory, block)
    while patience > 0:
        if not (is_plan or route[CURRENT] or _enter(memory, route)):
            return DONE
        plan = block if is_plan else _step(memory, route)
        if plan > 0:
            status = join(memory, plan, patience if is_plan else _QUICK)
            if is_plan:
                return status
            if status != DONE:
                return STUCK
            patience -= _STEPS_FOR_A_PASS
        elif plan < 0:
            return STUCK
        patience -= 1
    return RESTING
