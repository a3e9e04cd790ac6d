"""The files that an editor works on, saved or not, and which of them include which."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path

from expert.errors import ExpertError
from expert.language.lexer import TokenStream, token_class, unquote
from expert.language.loader import Bundle
from expert.util.files import read_text

MOST_FOLDERS = 5000


@dataclass(frozen=True, order=True)
class Span:
    """Part of a line. Lines and columns count characters from 0."""

    path: Path
    line: int
    start: int
    end: int


def as_loaded(text: str) -> str:
    """Returns the text as the loader reads it."""
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))


def real_path(name: str | Path) -> Path:
    """Resolves links. A buffer that has no file has a relative path, which stays as it is."""
    return Path(os.path.realpath(name) if Path(name).is_absolute() else name)


@lru_cache(maxsize=256)
def names_after(keyword: str, category: str, text: str) -> list[str]:
    """Returns the tokens of this category that follow the keyword, even in a text that does not parse."""
    if keyword not in text.lower():
        return []
    pairs = pairwise(TokenStream(text, 0).words)
    return [second for first, second in pairs if first.lower() == keyword and token_class(second) == category]


class _Buffers(dict[Path, tuple[Path, str]]):
    """The loader's cache of files, which takes an open buffer in place of what is on disk."""

    def __init__(self, buffers: dict[Path, str]) -> None:
        super().__init__()
        self._buffers = buffers

    def __contains__(self, path: object) -> bool:
        if isinstance(path, Path) and (target := real_path(path)) in self._buffers:
            self[path] = target, self._buffers[target]
        return super().__contains__(path)


@dataclass
class Project:
    """The open buffers, and the files that each known file includes."""

    buffers: dict[Path, str] = field(default_factory=dict)
    includes: dict[Path, set[Path]] = field(default_factory=dict)
    is_complete: bool = True
    """Whether the last scan saw every folder."""

    def text(self, path: Path) -> str:
        if path in self.buffers:
            return self.buffers[path]
        with suppress(ExpertError):
            return read_text(path) if path.is_file() else ""
        return ""

    def bundle(self, path: Path) -> Bundle:
        folder = path.parent if path.is_absolute() else None
        return Bundle(str(path), self.text(path), folder, path, _Buffers(self.buffers))

    def note_includes(self, path: Path) -> set[Path]:
        """Records the files that `path` includes or reads data from, and returns the included ones."""
        text = self.text(path)

        def after(keyword: str) -> set[Path]:
            written = [unquote(each) for each in names_after(keyword, "STRING", text) if "\0" not in each]
            return {real_path(path.parent / each.replace("\\", "/")) for each in written}

        self.includes[path] = after("include") | after("from")
        return after("include")

    def scan(self, folders: Iterable[Path]) -> None:
        """Reads the includes of each knowledge base under the folders, or beside an open one."""
        self.includes, self.is_complete = {}, True
        paths = set(self.buffers)
        for folder in {path.parent for path in self.buffers if path.is_absolute()}:
            paths.update(map(real_path, folder.glob("*.kb")))
        for folder in folders:
            walk = _files_by_folder(folder)
            paths.update(*islice(walk, MOST_FOLDERS))
            self.is_complete &= next(walk, None) is None
        while paths:
            included = self.note_includes(paths.pop())
            paths |= included - self.includes.keys()

    def roots(self, path: Path) -> list[Path]:
        """Returns the outermost files that include this one, or else the file itself."""
        reached, waiting, roots = {path}, [path], []
        while waiting:
            file = waiting.pop()
            above = {other for other, included in self.includes.items() if file in included} - {file}
            roots += [] if above else [file]
            waiting += above - reached
            reached |= above
        return sorted(roots or reached)


def _files_by_folder(top: Path) -> Iterator[list[Path]]:
    for folder, below, names in os.walk(top):
        below[:] = [name for name in below if not name.startswith(".") and name != "node_modules"]
        yield [real_path(Path(folder, name)) for name in names if name.lower().endswith(".kb")]
