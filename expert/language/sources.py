"""The texts that make up one knowledge base, and the errors found in them."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from expert.errors import Diagnostic, LoadError
from expert.util.caching import cached_property
from expert.util.text import fold, meant

# Looking for a similar name reads every name, so a file with thousands of errors would take minutes.
_MOST_COMPARISONS = 30_000
_MOST_ERRORS = 1000


@dataclass
class _File:
    name: str
    text: str
    base: int

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    @cached_property
    def lines(self) -> list[str]:
        """The text's lines, kept so that many errors in one long line share one string."""
        return self.text.split("\n")


def _is_typo(word: str, name: str) -> bool:
    """Returns whether the word is a prefix of the name, or differs from it in only a few letters."""
    word, name = fold(word[:100]), fold(name)
    if name.startswith(word):
        return True
    if len(word) < 3:
        return word[:1] == name[:1]
    shared = sum(block.size for block in SequenceMatcher(None, word, name).get_matching_blocks())
    return max(len(word), len(name)) - shared <= 1 + len(word) // 6


class Sources:
    """Collects files and errors. The files are laid end to end, so a position in any is one integer."""

    def __init__(self) -> None:
        self._files: list[_File] = []
        self._errors: dict[tuple[int, str], Diagnostic] = {}
        self._comparisons = 0

    def add(self, name: str, text: str) -> int:
        """Adds a file, and returns the position of its first character."""
        base = self._files[-1].base + len(self._files[-1].text) + 1 if self._files else 0
        self._files.append(_File(name, text, base))
        return base

    def _file(self, at: int) -> _File:
        return self._files[bisect_right(self._files, at, key=lambda file: file.base) - 1]

    def locate(self, at: int) -> tuple[str, int, int]:
        """Returns the file, line and column of a position."""
        file = self._file(at)
        line = bisect_right(file.line_starts, at - file.base)
        return file.name, line, at - file.base - file.line_starts[line - 1] + 1

    def between(self, at: int, end: int) -> str:
        file = self._file(at)
        return file.text[at - file.base : end - file.base]

    def line_at(self, at: int) -> str:
        return self._file(at).lines[self.locate(at)[1] - 1]

    def contains_pattern(self, pattern: str) -> bool:
        return any(re.search(pattern, file.text) for file in self._files)

    @property
    def error_count(self) -> int:
        return len(self._errors)

    def error_positions(self) -> list[int]:
        return sorted(at for at, _ in self._errors)

    def report(self, at: int, message: str, suggestion: str) -> None:
        self._errors[at, message] = Diagnostic(*self.locate(at), message, self.line_at(at), suggestion)

    def add_errors(self, at: int, errors: Iterable[Diagnostic]) -> None:
        """Adds the errors of a data file. They are sorted at `at`, the position that names the file."""
        self._errors |= {(at, f"{number:9}"): error for number, error in enumerate(errors)}

    def report_unknown(self, at: int, message: str, word: str, known: Iterable[str], otherwise: str) -> None:
        """Reports a word that is not among the known ones, and suggests the nearest."""
        known = list(known) if self._comparisons < _MOST_COMPARISONS else []
        self._comparisons += len(known)
        near = meant(word, known) if known else None
        self.report(at, message, f"Did you mean {near}?" if near and _is_typo(word, near) else otherwise)

    def raise_errors(self) -> None:
        """Raises `LoadError` with the errors in order of position, if there are any."""
        errors = [self._errors[key] for key in sorted(self._errors)]
        if len(rest := errors[_MOST_ERRORS:]) > 1:
            message = f"there are {len(rest):,} more faults from here on"
            errors[_MOST_ERRORS:] = [replace(rest[0], message=message, suggestion="Mend those above first.")]
        if errors:
            raise LoadError(errors)
