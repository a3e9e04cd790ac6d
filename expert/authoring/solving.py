"""Time limits for `prove` and `verify`, and a call of z3 that keeps to one."""

from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any

_LONGEST = 1e6  # z3 counts its timeout in milliseconds, in 32 bits.


class OutOfTime(Exception):
    """The time limit has passed. The message, if any, says what was found out before that."""


class Deadline:
    """A point in time, which a search checks as it goes."""

    def __init__(self, seconds: float) -> None:
        self._end = monotonic() + seconds

    @property
    def left(self) -> float:
        return self._end - monotonic()

    def check(self) -> None:
        if monotonic() >= self._end:
            raise OutOfTime


def check_within(solver: Any, seconds: float) -> Any:
    """Returns `solver.check()`, limited to `seconds`. It runs on a thread, or z3 would swallow Ctrl-C."""
    solver.set(timeout=int(1000 * min(max(seconds, 0), _LONGEST)) + 1, ctrl_c=False)
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(solver.check).result()
        except KeyboardInterrupt:
            solver.interrupt()
            raise
