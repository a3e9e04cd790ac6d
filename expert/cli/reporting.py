"""What several commands print."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, TextIO

from expert.errors import ExpertError, LoadError
from expert.render.terminal import Terminal
from expert.util.text import printable

_QUIET_SECONDS = 1.0


def print_json(data: Any, stream: TextIO | None = None) -> None:
    print(json.dumps(data, indent=2), file=stream or sys.stdout)


def error_text(error: ExpertError) -> str:
    """Returns an error as it is printed by a command that then goes on to its other files."""
    return str(error) if isinstance(error, LoadError) else printable(f"expert: error: {error}")


def progress_on(terminal: Terminal) -> Callable[[str], None]:
    """Returns a function that says what is being done at most once a second, so quick work is silent."""
    last = time.monotonic()

    def report(message: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET_SECONDS:
            terminal.say(f"{message}…", "faint")
            last = time.monotonic()

    return report
