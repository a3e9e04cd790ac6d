"""Cuts a text file into chunks of whole rows, without looking at their cells."""

import codecs
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from expert.io.cells import Notation
from expert.io.cells.csv_rows import LONGEST_ROW
from expert.io.formats.reader import error_at_line
from expert.util import switches
from expert.util.files import Decoder, reading


class TextChunk(NamedTuple):
    """Whole rows of UTF-8, in which every line ends with `\\n`."""

    data: bytes
    ends: np.ndarray
    """The offset after each row."""
    lines: np.ndarray
    """The number of each row's first line."""
    done: float
    """The share of the file that has been read by the end of this chunk."""
    share: float = 0.0
    """This chunk's size, as a share of the file."""
    has_byte_order_mark: bool = False
    """Whether the file starts with a byte-order mark."""

    def split(self, rows: int) -> Iterator["TextChunk"]:
        """Splits the chunk into parts of about equal length, each of at most `rows` rows."""
        parts, start = -(-len(self.ends) // rows) or 1, 0
        before = self.done - self.share
        for ends, lines in zip(
            *(np.array_split(each, parts) for each in (self.ends, self.lines)), strict=True
        ):
            stop = int(ends[-1]) if len(ends) else 0
            done = before + self.share * stop / max(len(self.data), 1)
            yield TextChunk(self.data[start:stop], ends - start, lines, done)
            start = stop


def offsets_of_byte(data: bytes, letter: str) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(letter))


def line_chunks(path: Path, content: bytes | None, notation: Notation) -> Iterator[TextChunk]:
    """Decodes a file into at least one chunk, in which each line is a row."""
    decoder = Decoder(path, notation.encoding, notation.encoding_remedy)
    with reading(path, content) as stream:
        size, line, rest, taken = path.stat().st_size if content is None else len(content), 1, b"", 0
        while True:
            more = stream.read(switches.BYTES_AT_ONCE)
            if not taken and more.startswith(codecs.BOM_UTF8) and not notation.is_utf_8:
                option = notation.option("encoding", notation.encoding)
                raise error_at_line(path, 1, "this file is marked as UTF-8", f"Leave out {option}.")
            taken += len(more)
            is_last = len(more) < switches.BYTES_AT_ONCE
            data = rest + decoder.decode(more, is_last).encode(errors="backslashreplace")
            if is_last and data and not data.endswith(b"\n"):
                data += b"\n"
            cut = data.rfind(b"\n") + 1
            data, rest = data[:cut], data[cut:]
            ends, whole = offsets_of_byte(data, "\n") + 1, max(size, taken, 1)
            lines = np.arange(line, line + len(ends))
            yield TextChunk(data, ends, lines, taken / whole, len(more) / whole, decoder.has_byte_order_mark)
            line += len(ends)
            if is_last:
                return
            _check_length(path, rest, line)


def row_chunks(
    path: Path, chunks: Iterator[TextChunk], row_ends: Callable[[bytes], np.ndarray]
) -> Iterator[TextChunk]:
    """Recuts chunks at the ends of rows, since a quoted cell can span lines. An unclosed row comes last."""
    rest, line = b"", 1
    for chunk in chunks:
        if not rest and b'"' not in chunk.data:
            line += len(chunk.ends)
            yield chunk
            continue
        data = rest + chunk.data
        ends, breaks = row_ends(data), offsets_of_byte(data, "\n")
        starts = np.append(0, ends)
        lines = line + np.searchsorted(breaks, starts)
        yield TextChunk(data[: starts[-1]], ends, lines[:-1], chunk.done, chunk.share)
        rest, line = data[starts[-1] :], int(lines[-1])
        _check_length(path, rest, line)
    if rest:
        yield TextChunk(rest, np.array([len(rest)]), np.array([line]), 1.0)


def estimate_rows(first: TextChunk) -> int:
    return round(len(first.ends) / (first.done or 1))


def _check_length(path: Path, unfinished: bytes, line: int) -> None:
    if len(unfinished) > LONGEST_ROW:
        raise error_at_line(
            path, line, f"this row is longer than {LONGEST_ROW >> 20} MB", "Check its quotes."
        )
