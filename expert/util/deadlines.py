"""A cooperative time limit: long work calls `check_deadline` wherever it is safe to stop."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_ITEMS_BETWEEN_CHECKS = 1000
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class DeadlineExceeded(BaseException):
    """The time limit has passed.

    Like `KeyboardInterrupt`, it is not an `Exception`, so it is never caught or cached as a rule's error.
    """


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Gives this thread's work within the block a deadline, or with None no deadline."""
    token = _deadline.set(None if seconds is None else monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


@contextmanager
def untimed() -> Iterator[None]:
    """Leaves the block out of the time limit. It is for work that later cases share, such as compiling."""
    deadline, start = _deadline.get(), monotonic()
    _deadline.set(None)
    try:
        yield
    finally:
        _deadline.set(None if deadline is None else deadline + monotonic() - start)


def check_deadline() -> None:
    """Raises `DeadlineExceeded` if there is a deadline and it has passed."""
    if (deadline := _deadline.get()) is not None and monotonic() > deadline:
        raise DeadlineExceeded


def until_deadline(items: Iterable[T]) -> Iterable[T]:
    """Returns the same items, with the deadline checked now and then. It is for many cheap items."""
    return items if _deadline.get() is None else chain.from_iterable(_checked_batches(iter(items)))


def _checked_batches(items: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(items, _ITEMS_BETWEEN_CHECKS)):
        check_deadline()
        yield batch
