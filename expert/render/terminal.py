"""Writes styled lines to a stream. Nothing in their text can act on a terminal."""

import os
import shutil
import textwrap
from collections.abc import Iterable
from typing import TextIO

from expert.text import printable

Line = list[tuple[str, str]]
"""Pieces of text, each after the name of its style."""

_CODES = {"strong": "1", "faint": "2", "good": "32", "bad": "31", "warning": "33", "accent": "36"}


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._coloured = (
            stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )

    def write(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self.stream.write("".join(self._styled(*piece) for piece in line).rstrip() + "\n")
        self.stream.flush()

    def say(self, text: str, style: str = "") -> None:
        self.write([(style, line)] for line in text.split("\n"))

    def wrapped(self, text: str, style: str = "", indent: str = "", hanging: str | None = None) -> list[Line]:
        """The text as lines that fit the screen, or as one line if there is no screen."""
        if not self.stream.isatty():
            return [[("", indent), (style, text)]]
        room = min(shutil.get_terminal_size().columns, 110) - len(indent) - 1
        lines = textwrap.wrap(text, max(room, 20), break_on_hyphens=False)
        return [
            [("", indent if hanging is None or not place else hanging), (style, line)]
            for place, line in enumerate(lines)
        ]

    def _styled(self, style: str, text: str) -> str:
        text = printable(text).replace("\n", " ")
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self._coloured and style and text else text
