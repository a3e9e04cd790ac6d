"""Writes styled lines to a stream, with control characters in their text made harmless."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from typing import TextIO

from expert.util.text import printable, width

Line = list[tuple[str, str]]
"""A list of (style name, text) pieces."""

_CODES = {"strong": "1", "faint": "2", "good": "32", "bad": "31", "warning": "33", "accent": "36"}
_WIDEST = 120
_MARGIN = re.compile("[ │├└─•]*").match
_CONTINUED = str.maketrans("├└─•", "│   ")


class Terminal:
    """A stream to write styled lines to. Only on a screen are they coloured and wrapped."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._is_screen = stream.isatty()
        self._coloured = (
            self._is_screen and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )

    def write(self, lines: Iterable[Line]) -> None:
        room = self.columns - 1
        for line in lines:
            for part in _wrapped(line, room) if self._is_screen else [line]:
                self.stream.write("".join(self._styled(*piece) for piece in part).rstrip() + "\n")
        self.stream.flush()

    @property
    def columns(self) -> int:
        return min(shutil.get_terminal_size().columns, _WIDEST) if self._is_screen else _WIDEST

    def say(self, text: str, style: str = "") -> None:
        self.write([(style, line)] for line in text.split("\n"))

    def _styled(self, style: str, text: str) -> str:
        text = printable(text).replace("\n", " ").replace("\xa0", " ")
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self._coloured and style and text else text


def _wrapped(line: Line, room: int) -> Iterator[Line]:
    """Wraps a line between words. Continuation lines are indented to match, and extend any tree lines."""
    margin = _MARGIN("".join(text for _, text in line))
    hanging = ("faint", (margin[0] if margin else "").translate(_CONTINUED)[: room // 2])
    part: Line = []
    used = 0
    for style, text in line:
        start = len(part)
        for word in re.findall(" *[^ ]+| +", text):
            if used + width(word) > room and used > len(hanging[1]) and word.strip():
                yield part
                part, used, word, start = [hanging], len(hanging[1]), word.lstrip(" "), 1
            part[start:] = [(style, "".join(text for _, text in part[start:]) + word)]
            used += width(word)
    yield part
