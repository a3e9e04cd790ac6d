"""Writes a file of rows in two steps: any process encodes a block, and one puts the blocks in the file."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from expert.io.cells import Notation
from expert.io.cells.spellings import with_formula_guard
from expert.io.formats.python_columns import MIXED, as_json
from expert.io.formats.reader import SheetReader
from expert.io.formats.suffixes import output_format
from expert.io.formats.text_chunks import offsets_of_byte
from expert.io.formats.text_columns import as_json_text, as_text, is_number, map_where, may_contain
from expert.util.extras import require_extra
from expert.util.files import BYTE_ORDER_MARK, replacing_bytes
from expert.util.text import printable

_SEPARATORS = {"csv": ",", "tsv": "\t"}


@dataclass(frozen=True)
class SheetWriter:
    """Where and in which format to write."""

    path: Path | None
    """None is standard output."""
    file_format: str
    is_screen: bool
    separator: str = ""
    """Empty unless the format is delimited text."""
    has_decimal_comma: bool = False
    has_byte_order_mark: bool = False

    @classmethod
    def to(cls, path: Path | None, as_json: bool = False) -> "SheetWriter":
        file_format = output_format(path, as_json)
        if file_format == "excel":
            require_extra("excel", "writing a workbook", "xlsxwriter")
        is_screen = path.is_char_device() if path else sys.stdout.isatty()
        return cls(path, file_format, is_screen, _SEPARATORS.get(file_format, ""))

    def in_style_of(self, source: SheetReader, notation: Notation) -> "SheetWriter":
        """Returns a writer with the source's CSV dialect, so that the same program can open the results.

        Standard output keeps the default dialect.
        """
        if not (self.path and self.separator and source.separator):
            return self
        return replace(
            self,
            separator=";" if source.separator == ";" and self.file_format == "csv" else self.separator,
            has_decimal_comma=notation.mark == "comma",
            # Results may need letters that another encoding lacks. Excel reads UTF-8 only with the mark.
            has_byte_order_mark=source.has_byte_order_mark or not notation.is_utf_8,
        )

    def encode(self, batch: pa.RecordBatch) -> Any:
        """Returns a block in the form that `write` takes."""
        if self.separator:
            columns = list(map(self._cells, batch.columns, batch.schema.names))
            return batch.schema.names, _delimited(columns, self.separator) if len(batch) else b""
        if self.file_format == "parquet":
            for place, field in enumerate(batch.schema):
                if field.type == MIXED:
                    batch = batch.set_column(place, field.name, as_text(batch.column(place)))
        return _json_objects(batch, self.file_format == "json") if "json" in self.file_format else batch

    def _cells(self, column: pa.Array, name: str) -> tuple[pa.Array, bool]:
        """Returns the column as delimited text, and whether any cell may be in quotes."""
        texts = as_text(column, name)
        if self.has_decimal_comma and is_number(column.type):
            texts = pc.replace_substring(texts, ".", ",")
        elif is_number(column.type) or column.type == pa.bool_():
            return texts, False
        return _escaped(texts, self.separator, self.is_screen)

    def write(self, blocks: Iterator[Any]) -> None:
        """Writes the encoded blocks, of which there is at least one. A file appears whole or not at all."""
        standard = nullcontext(getattr(sys.stdout, "buffer", None) or BytesIO())
        with replacing_bytes(self.path) if self.path else standard as stream:
            self._write(blocks, stream)

    def _write(self, blocks: Iterator[Any], stream: BinaryIO) -> None:
        if self.file_format == "parquet":
            from expert.io.formats.parquet import write_parquet

            write_parquet(blocks, stream)
        elif self.file_format == "excel":
            from expert.io.formats.excel_writing import write_excel

            write_excel(blocks, stream)
        elif self.file_format == "jsonl":
            stream.writelines(blocks)
        elif self.file_format == "json":
            number = 0
            for number, data in enumerate(filter(None, blocks), 1):
                stream.write(data if number > 1 else b"[" + data.removeprefix(b",\n"))
            stream.write(b"]\n" if number else b"[]\n")
        else:
            for number, (names, data) in enumerate(blocks):
                if not number:
                    headings, _ = _escaped(pa.array(names, pa.string()), self.separator, self.is_screen)
                    start = BYTE_ORDER_MARK if self.has_byte_order_mark else ""
                    stream.write(f"{start}{self.separator.join(headings.to_pylist())}\n".encode())
                stream.write(data)


def _escaped(texts: pa.Array, separator: str, is_screen: bool) -> tuple[pa.Array, bool]:
    """Returns the texts guarded against formulas and quoted where needed, and whether any may be quoted."""
    if may_contain(texts, b"=+-@"):
        suspects = pc.match_substring_regex(texts, r"^[\pZ\pC']*(?:[=+@]|-[0-9.]*[^0-9.])")
        texts = map_where(texts, suspects, with_formula_guard)
    if is_screen:
        texts = map_where(texts, pc.invert(pc.ascii_is_printable(texts)), printable)
    special = f'"\r\n{separator}'
    if not may_contain(texts, special.encode()):
        return texts, False
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, f"[{special}]"), quoted, texts), True


def _delimited(columns: list[tuple[pa.Array, bool]], separator: str) -> bytes:
    """Joins the columns into lines. Arrow quotes all texts or none, so it gets only unquoted columns."""
    parts = []
    for is_quoted, run in groupby(columns, key=lambda column: column[1]):
        own = [texts for texts, _ in run]
        if is_quoted:
            parts += [texts.fill_null("") for texts in own]
            continue
        sink = pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        csv.write_csv(pa.record_batch(own, names=[""] * len(own)), sink, options)
        data: bytes = sink.getvalue().to_pybytes()
        if len(own) == len(columns):
            return data
        offsets = np.append(0, offsets_of_byte(data, "\n") + 1).astype(np.int32)
        lines = pa.StringArray.from_buffers(len(own[0]), pa.py_buffer(offsets), pa.py_buffer(data))
        parts.append(pc.ascii_rtrim(lines, "\n"))
    between = [each for part in parts for each in (separator, part)]
    return _joined([*between[1:], "\n"])


def _json_objects(batch: pa.RecordBatch, is_list: bool) -> bytes:
    parts: list[Any] = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        start = ", " if parts else ",\n{" if is_list else "{"
        parts += [f"{start}{as_json(name)}: ", as_json_text(column)]
    return _joined([*parts, "}" if is_list else "}\n"]) if len(batch) else b""


def _joined(parts: list[Any]) -> bytes:
    rows = pc.binary_join_element_wise(*parts, "")
    return bytes(rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()])
