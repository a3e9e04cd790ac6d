"""Defers Ctrl-C during a change that must not be left half made: `with UNINTERRUPTED:`.

Swapping the signal handler takes two system calls, so a hot path should be safe to stop anywhere instead.
"""

import os

# The module `signal` wraps these, and spends ten times as long on turning each handler into an enum.
from _signal import SIGINT, default_int_handler, getsignal, signal  # type: ignore[import-not-found]
from threading import get_ident, main_thread


class _Deferral:
    """Raises the first Ctrl-C at the end of the outermost block, and a second one at once."""

    def __init__(self) -> None:
        self._thread: int | None = None
        """The main thread, while it is inside a block. No other gets signals."""
        self._depth = 0
        self._is_pending = False

    def _note(self, *_: object) -> None:
        if self._is_pending:
            raise KeyboardInterrupt
        self._is_pending = True

    def __enter__(self) -> None:
        if (thread := get_ident()) == self._thread:
            self._depth += 1
        elif thread == main_thread().ident and getsignal(SIGINT) is default_int_handler:
            self._is_pending = False
            try:
                signal(SIGINT, self._note)
            except ValueError:  # An embedded interpreter may get no signals at all.
                return
            self._thread, self._depth = thread, 1

    def __exit__(self, *_: object) -> None:
        if get_ident() == self._thread:
            self._depth -= 1
            if not self._depth:
                self._thread = None
                signal(SIGINT, default_int_handler)
                if self._is_pending:
                    raise KeyboardInterrupt

    def _reset_in_child(self) -> None:
        if self._thread not in (None, get_ident()):
            self._thread = None
            signal(SIGINT, default_int_handler)


UNINTERRUPTED = _Deferral()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=UNINTERRUPTED._reset_in_child)
