"""Reads CSV and TSV, for cases, facts, decision tables and training data alike.

`CsvRows` defines how the text is split. Rows come from it directly, with no need to import Arrow. Blocks come
from `csv_blocks`, which uses Arrow only for the rows that Arrow splits as `CsvRows` does.
"""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from expert.io.cells import CsvRows, Notation, SheetRow
from expert.io.formats.reader import TOP_ROWS, PendingBlock, SheetReader, located_rows
from expert.io.formats.text_chunks import TextChunk, estimate_rows, line_chunks, row_chunks


class CsvReader(SheetReader):
    def __init__(self, path: Path, content: bytes | None, notation: Notation) -> None:
        self.path, self._chunks = path, partial(line_chunks, path, content, notation)
        chunks, seen = self._chunks(), list[TextChunk]()  # A pipe cannot be read twice.

        def remembered() -> Iterator[TextChunk]:
            for chunk in chunks:
                seen.append(chunk)
                yield chunk

        again = self.lines if content is not None or path.is_file() else None
        rows = CsvRows.detecting(_lines_in(remembered()), again, notation.decimal)
        self.top = list(islice(located_rows(path, rows), TOP_ROWS))
        self.separator, self._is_unquoted = rows.separator, rows.is_unquoted
        self.estimated_rows, self.has_byte_order_mark = estimate_rows(seen[0]), seen[0].has_byte_order_mark
        self._unread: Iterator[TextChunk] | None = chain(seen, chunks)

    def lines(self) -> Iterator[str]:
        """Yields the file's lines, read afresh."""
        return _lines_in(self._chunks())

    def rows(self, mark: str = ".") -> Iterator[SheetRow]:
        lines = _lines_in(self._from_the_start())
        return located_rows(self.path, CsvRows(lines, self.separator, self._is_unquoted))

    def pending_blocks(
        self, headings: SheetRow, rows: int, may_be_short: bool = True
    ) -> Iterator[PendingBlock]:
        from expert.io.formats.csv_blocks import BlockParser, row_ends

        chunks = self._from_the_start()
        if not self._is_unquoted:
            chunks = row_chunks(self.path, chunks, partial(row_ends, self.separator))
        parser = BlockParser(self.path, self.separator, self._is_unquoted, *headings, may_be_short)
        for chunk in chunks:
            for part in chunk.split(rows):
                yield PendingBlock(partial(parser.block, part), len(part.ends), part.done)

    def _from_the_start(self) -> Iterator[TextChunk]:
        chunks, self._unread = self._unread or self._chunks(), None
        return chunks


def _lines_in(chunks: Iterable[TextChunk]) -> Iterator[str]:
    return chain.from_iterable(map(bytes.decode, io.BytesIO(chunk.data)) for chunk in chunks)
