"""Reads users' files within limits, and writes them whole or not at all."""

import codecs
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, AnyStr, BinaryIO, TextIO

from expert.errors import Diagnostic, ExpertError, LoadError
from expert.util.text import printable

MEGABYTE = 1 << 20
LARGEST_SOURCE = 64 * MEGABYTE
"""The most bytes in a knowledge base or a network."""
LARGEST_CASE = 256 * MEGABYTE
LARGEST_DATA = 1000 * MEGABYTE

BYTE_ORDER_MARK = "\ufeff"

_SAVE_AS_UTF_8 = "Save the file as UTF-8."
_NOT_IN_A_NAME = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class Decoder:
    """Turns a file's bytes into text, a block at a time, with `\\n` for any line ending.

    Bytes that are not in the encoding raise a `LoadError`, with their place and the `remedy`.
    """

    def __init__(self, path: Path, encoding: str | None = None, remedy: str = _SAVE_AS_UTF_8) -> None:
        self._path, self._encoding, self._remedy = path, encoding or "UTF-8", remedy
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)(), True)
        self._line = self._column = 1
        self.has_byte_order_mark = False

    def decode(self, block: bytes, is_last: bool = True) -> str:
        try:
            return self._advanced(self._decoder.decode(block, is_last))
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                self._advanced(re.sub("\r\n?", "\n", error.object[: error.start].decode(self._encoding)))
            place, problem = (str(self._path), self._line, self._column), f"this is not {self._encoding} text"
            raise LoadError([Diagnostic(*place, problem, "", self._remedy)]) from None

    def _advanced(self, text: str) -> str:
        """Advances the line and column past the text, and returns the text without any byte-order mark."""
        if self._line == self._column == 1 and text.startswith(BYTE_ORDER_MARK):
            text, self.has_byte_order_mark = text[1:], True
        lines = text.count("\n")
        self._line += lines
        self._column = len(text) - text.rfind("\n") if lines else self._column + len(text)
        return text


def require_utf_8(path: Path, data: bytes) -> None:
    Decoder(path).decode(data)


@contextmanager
def _accessing(verb: str, path: Path) -> Iterator[None]:
    """Turns the system's errors in the block into an `ExpertError` that names the file."""
    if _NOT_IN_A_NAME.search(str(path)):
        raise ExpertError(f"cannot {verb} {printable(str(path))}: no file can have this name")
    try:
        yield
    except OSError as error:
        raise ExpertError(f"cannot {verb} {path}: {error.strerror or error}") from None
    except UnicodeEncodeError:
        raise ExpertError(f"cannot {verb} {path}: some of the text was not given as UTF-8") from None


def confined(path: Path, root: Path | None) -> Path:
    """Resolves the path's links, and raises if it is outside `root`, which must be resolved already."""
    with _accessing("read", path):
        # The lax pass reveals nothing about files outside the root. The strict pass misses no link.
        for strict in (False, True):
            target = Path(os.path.realpath(path, strict=strict))
            if root and not target.is_relative_to(root):
                raise ExpertError(f"cannot read {path}: it is outside the folder that reading is confined to")
        return target


@contextmanager
def reading(path: Path, content: bytes | None = None) -> Iterator[BinaryIO]:
    """Opens a file for reading bytes. `content` stands in for a file that has been read already."""
    with _accessing("read", path), path.open("rb") if content is None else io.BytesIO(content) as stream:
        yield stream


def read_text(path: Path, most: int = LARGEST_SOURCE) -> str:
    """Returns the whole of a UTF-8 file, with any line ending as `\\n`."""
    return Decoder(path).decode(read_bytes(path, most))


def read_bytes(path: Path, most: int = LARGEST_SOURCE) -> bytes:
    with reading(path) as stream:
        require_size(str(path), size := os.fstat(stream.fileno()).st_size, most)
        start = stream.read(size)  # For an ordinary file that is all of it, with no copy to make.
        rest = io.BytesIO()
        rest.writelines(blocks_of(stream, str(path), most))
        require_size(str(path), size + rest.tell(), most)  # It may have grown meanwhile.
        return start + rest.getvalue()


def blocks_of(stream: IO[AnyStr], name: str, most: int) -> Iterator[AnyStr]:
    """Yields a stream's blocks, and raises after `most` bytes: a pipe has no size, and may never end."""
    size = 0
    while block := stream.read(MEGABYTE):
        size += len(block)
        require_size(name, size, most)
        yield block


def require_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise ExpertError(f"cannot read {name}: it is larger than the limit of {most // MEGABYTE:,} MB")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Gives a stream whose text takes the place of `path` once all of it is safely written."""
    with replacing_bytes(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="", write_through=True)
        yield text
        text.detach()


@contextmanager
def replacing_bytes(path: Path) -> Iterator[BinaryIO]:
    with _accessing("write", path):
        if path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
            with path.open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
