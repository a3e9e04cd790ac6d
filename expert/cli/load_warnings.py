"""Lets a command decide how to report the warnings from loading a knowledge base."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from expert.errors import LoadWarning


@contextmanager
def load_warnings_to(report: Callable[[LoadWarning], object]) -> Iterator[None]:
    """Passes each `LoadWarning` to `report`. Python shows other warnings as usual."""
    show_other = warnings.showwarning

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        if isinstance(message, LoadWarning):
            report(message)
        else:
            show_other(message, *details, **named)

    with warnings.catch_warnings(action="always", category=LoadWarning):
        warnings.showwarning = show
        yield
