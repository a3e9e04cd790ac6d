"""Locks that a forked child can use, although the threads that held them do not exist there."""

import logging  # noqa: F401  Its own fork handler must be registered first, so that it runs after ours.
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock, RLock, get_ident
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakMethod, WeakSet

from expert.util.interrupts import SteadyLock

T = TypeVar("T")

_SECONDS_BETWEEN_TRIES = 0.005

_forking = RLock()
"""Held throughout a fork. Meanwhile no lock is made, and no thread gets back from a host function."""
_resets: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()
_data_locks: WeakSet["DataLock"] = WeakSet()
_held: list[SteadyLock] = []
_host_depths: dict[int, int] = {}
"""For each thread that is inside host functions, how many."""

SHORT_WORK = SteadyLock()
"""For brief work that takes no other lock and calls no host function. A fork always waits for it."""


def reset_in_child(subject: T, reset: Callable[[T], None]) -> None:
    """Has each forked child call `reset(subject)`, for as long as the subject lives."""
    with _forking:
        _resets[subject] = reset


class ForkSafeLock:
    """A lock that is free in a forked child. It is for work that does no harm if it is left half done."""

    def __init__(self) -> None:
        self._renew()
        reset_in_child(self, ForkSafeLock._renew)

    def _renew(self) -> None:
        self._lock = Lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class DataLock(SteadyLock):
    """A lock on data that a child must not find half changed, so a fork waits for its holder.

    A holder that is inside a host function might never come back, so the fork goes on without it. The child
    then calls `recover`, a method which must do what an exception from that function would have led to.
    """

    def __init__(self, recover: Callable[[], None]) -> None:
        super().__init__()
        self._recover = WeakMethod(recover)
        self._holders: list[tuple[int, int]] = []
        """For each time that it is held, the thread and how many host functions that was then inside."""
        with _forking:
            _data_locks.add(self)

    def acquire(self) -> None:
        SteadyLock.acquire(self)
        self._holders.append((thread := get_ident(), _host_depths.get(thread, 0)))

    __enter__ = acquire

    def release(self) -> None:
        self._holders.pop()
        SteadyLock.release(self)

    def _hold_for_fork(self) -> None:
        while not self.try_acquire(_SECONDS_BETWEEN_TRIES):
            if any(_host_depths.get(thread, 0) > depth for thread, depth in self._holders[-1:]):
                return
        _held.append(self)

    def _take_from_lost_thread(self) -> None:
        self.reset()
        self._holders.clear()
        if recover := self._recover():
            recover()


@contextmanager
def calling_host() -> Iterator[None]:
    """Marks a call to the host's own code, during which another thread may fork without waiting."""
    thread = get_ident()
    depth = _host_depths.get(thread, 0)
    _host_depths[thread] = depth + 1
    try:
        yield
    finally:
        with _forking:
            if depth:
                _host_depths[thread] = depth
            else:
                del _host_depths[thread]


def _before_fork() -> None:
    _forking.acquire()
    for lock in list(_data_locks):
        lock._hold_for_fork()
    SHORT_WORK.try_acquire(-1)  # Last, since the holders of the others may need it to finish.
    _held.append(SHORT_WORK)


def _after_fork() -> None:
    while _held:
        SteadyLock.release(_held.pop())
    _forking.release()


def _after_fork_in_child() -> None:
    for lock in set(_data_locks).difference(_held):
        lock._take_from_lost_thread()
    for thread in _host_depths.keys() - {get_ident()}:
        del _host_depths[thread]
    for subject, reset in list(_resets.items()):
        reset(subject)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
