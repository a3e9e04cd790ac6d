"""Reads JSON Lines. A first pass finds the keys and their kinds, since any line may bring a new one."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from expert.case_json import EXAMPLE, JsonError, read_case
from expert.errors import ExpertError
from expert.formats.blocks import Block, Piece, Reader, fault_at
from expert.formats.lines import Text, whole_lines
from expert.formats.values import MIXED, as_batch, kinds_of, type_for
from expert.formats.workers import in_order
from expert.spreadsheet import Notation, Row
from expert.spreadsheet.cells import LARGEST_EXACT

_MOST_KEYS = 10_000
_SCANNED_AT_ONCE = 2000
_HALF_A_LETTER = re.compile("[\ud800-\udfff]")
_DOUBTFUL = (b"[", b"\\ud", b"\\uD", b"NaN", b"Inf")
_KINDS: dict[Any, set[type]] = {
    pa.null(): set(),
    pa.bool_(): {bool},
    pa.int64(): {int},
    pa.float64(): {float},
}


class JsonLinesReader(Reader):
    has_fixed_headings = True

    def __init__(self, path: Path, content: bytes | None, notation: Notation, jobs: int) -> None:
        self.path, self.about_rows = path, 0
        self._texts = partial(whole_lines, path, content, notation)
        kinds: dict[str, set[type]] = defaultdict(set)
        parts = (part for text in self._texts() for part in text.split(_SCANNED_AT_ONCE))
        with closing(in_order(_scan, parts, jobs)) as scans:
            for found, count in scans:
                self.about_rows += count
                for key, own in found.items():
                    kinds[key] |= own
                if len(kinds) > _MOST_KEYS:
                    raise ExpertError(f"{path} has more than {_MOST_KEYS:,} different keys.")
        if not kinds:
            raise fault_at(path, 1, "no line is a case", EXAMPLE)
        self.top = [(1, list(kinds))]
        self._schema = pa.schema({key: type_for(own) for key, own in kinds.items()})

    def pieces(self, headings: Row, rows: int) -> Iterator[Piece]:
        for text in self._texts():
            for part in text.split(rows):
                yield Piece(partial(_block, part, self._schema), len(part.ends), part.done)


def _scan(text: Text) -> tuple[dict[str, set[type]], int]:
    table = _read_quickly(text, None)
    if table is not None and not any(map(_is_inexact, table.columns)):
        return {each.name: _KINDS.get(each.type, {str}) for each in table.schema}, len(table)
    columns = defaultdict(list)
    for _, case, _ in _cases(text):
        for key, cell in case.items():
            columns[key].append(cell)
    return {key: kinds_of(cells) for key, cells in columns.items()}, len(text.ends)


def _is_inexact(column: pa.ChunkedArray) -> bool:
    if column.type not in (pa.int64(), pa.float64()):
        return False
    return any(abs(each or 0) >= LARGEST_EXACT for each in pc.min_max(column).as_py().values())


def _block(text: Text, schema: pa.Schema) -> Block:
    if MIXED not in schema.types and (table := _read_quickly(text, schema)) is not None:
        return Block(table.combine_chunks().to_batches()[0], text.lines)
    found = list(_cases(text))
    return Block(
        as_batch([[case.get(key) for _, case, _ in found] for key in schema.names], schema),
        np.array([line for line, _, _ in found], np.intp),
        {row: fault for row, (_, _, fault) in enumerate(found) if fault},
    )


def _read_quickly(text: Text, schema: pa.Schema | None) -> pa.Table | None:
    """If each line is one flat object."""
    data, count, letters = text.data, len(text.ends), np.frombuffer(text.data, np.uint8)
    if (
        not count
        or any(each[:1] in data and each in data for each in _DOUBTFUL)
        or np.count_nonzero(letters == ord("{")) != count
    ):
        return None
    if (letters[np.append(0, text.ends[:-1])] != ord("{")).any():
        return None
    try:
        table = pyarrow.json.read_json(
            pa.py_buffer(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data)),
            pyarrow.json.ParseOptions(
                explicit_schema=schema, unexpected_field_behavior="error" if schema else "infer"
            ),
        )
    except pa.ArrowInvalid:
        return None
    return table if len(table) == count else None


def _cases(text: Text) -> Iterator[tuple[int, dict[str, Any], str]]:
    """Each line that is not blank, with its number and what is wrong with it."""
    for number, line in zip(text.lines.tolist(), text.data.decode().split("\n"), strict=False):
        if line := line.lstrip("\ufeff").strip():
            try:
                yield number, _case(line), ""
            except ExpertError as error:
                yield number, {}, f"{str(error).rstrip('.')}. The line is: {line[:200]}"


def _case(line: str) -> dict[str, Any]:
    case = read_case(line)
    if ("\\ud" in line or "\\uD" in line) and _HALF_A_LETTER.search(json.dumps(case, ensure_ascii=False)):
        raise JsonError("this has half of a surrogate pair, which is not text")
    return case
