"""Keeps Ctrl-C from cutting into a change that must not be left half made."""

from signal import SIGINT, default_int_handler, getsignal, signal
from threading import RLock, get_ident

_interrupted: set[int] = set()
"""The main thread, while a Ctrl-C waits for it."""


def _note(*_: object) -> None:
    allow_interrupt()  # A second Ctrl-C does not wait.
    _interrupted.add(get_ident())


def allow_interrupt() -> None:
    """Marks a place in long work where it is safe to stop."""
    if _interrupted and get_ident() in _interrupted:
        _interrupted.clear()
        raise KeyboardInterrupt


class SteadyLock:
    """A re-entrant lock whose holder is only interrupted at `allow_interrupt`, or on letting go."""

    __slots__ = ("_lock", "_took_signal")

    def __init__(self) -> None:
        self._lock = RLock()
        self._took_signal: list[bool] = []

    def acquire(self) -> None:
        takes_signal = getsignal(SIGINT) is default_int_handler
        if takes_signal:
            try:
                signal(SIGINT, _note)
            except ValueError:  # Only the main thread gets signals.
                takes_signal = False
        try:
            self._lock.acquire()
        except KeyboardInterrupt:
            if takes_signal:
                signal(SIGINT, default_int_handler)
            raise
        self._took_signal.append(takes_signal)

    def try_acquire(self, seconds: float) -> bool:
        """Waits at most so long, or for ever with -1, and leaves Ctrl-C as it is."""
        if is_acquired := self._lock.acquire(timeout=seconds):
            self._took_signal.append(False)
        return is_acquired

    def reset(self) -> None:
        """Frees the lock in a forked child, where its holder does not exist."""
        if any(self._took_signal):
            signal(SIGINT, default_int_handler)
        self._lock, self._took_signal = RLock(), []

    def release(self) -> None:
        took_signal = self._took_signal.pop()
        self._lock.release()
        if took_signal:
            signal(SIGINT, default_int_handler)
            if _interrupted:
                allow_interrupt()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()
