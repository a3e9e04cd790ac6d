"""Pauses Python's cyclic garbage collector while many objects are made that are all to be kept."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[None] = []


@contextmanager
def gc_paused() -> Iterator[None]:
    """Turns the collector off in the block, where it would walk every object again and again for nothing."""
    if not gc.isenabled():
        yield
        return
    _pauses.append(None)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        del _pauses[-1:]


def _resume_in_child() -> None:
    """Ends a pause in a forked child, which lacks the thread that would have ended it."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
