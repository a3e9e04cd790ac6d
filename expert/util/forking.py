"""Locks that a forked child can use, although the threads that held them do not exist there."""

from __future__ import annotations

import logging  # noqa: F401  Its own fork handler must be registered first, so that it runs after ours.
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock, RLock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from expert.util.interrupts import UNINTERRUPTED

T = TypeVar("T")

_SECONDS_BETWEEN_TRIES = 0.005

_forking = RLock()
"""Held throughout a fork, so that no lock is made and no thread returns from a host function."""
_short_work = RLock()
_resets: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()
_data_locks: WeakSet[RLock] = WeakSet()
_held_for_fork: list[RLock] = []
_held_in_host: list[RLock] = []
"""The data locks whose holders are inside a host function."""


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


@contextmanager
def short_work() -> Iterator[None]:
    """Shields brief work from other threads, forks and Ctrl-C. It must not lock, or call a host function."""
    with UNINTERRUPTED, _short_work:
        yield


def data_lock() -> RLock:
    """Returns a lock on data that a child must not find half changed, so a fork waits for its holder.

    A holder inside a host function might never return, so the fork goes on without it. The child then finds
    the lock taken, and must replace it and undo the work in hand: see `reset_in_child`.
    """
    with _forking:
        _data_locks.add(lock := RLock())
    return lock


@contextmanager
def calling_host(lock: RLock) -> Iterator[None]:
    """Marks a call to the host's own code by the holder of a data lock, which a fork will not wait for."""
    _held_in_host.append(lock)
    try:
        yield
    finally:
        with _forking:
            _held_in_host.remove(lock)


def _before_fork() -> None:
    _forking.acquire()
    # Short work comes last, since the holders of the other locks may need it to finish.
    for lock in [*_data_locks, _short_work]:
        while lock not in _held_in_host:
            if lock.acquire(timeout=_SECONDS_BETWEEN_TRIES):
                _held_for_fork.append(lock)
                break


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _forking.release()


def _after_fork_in_child() -> None:
    for subject, reset in list(_resets.items()):
        reset(subject)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
