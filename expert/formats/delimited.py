"""Reads CSV and TSV, for cases, facts, decision tables and training data alike.

`Sheet` defines how the text is split. Rows come from it directly, with no need to import Arrow. Blocks come
from `splitting`, which leaves to Arrow only the rows on which the two agree.
"""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from expert.formats.blocks import TOP_ROWS, Piece, Reader, fault_at
from expert.formats.lines import Text, about_rows, whole_lines, whole_rows
from expert.spreadsheet import CsvError, Notation, Row, Sheet


class DelimitedReader(Reader):
    def __init__(self, path: Path, content: bytes | None, notation: Notation) -> None:
        self.path, self._texts = path, partial(whole_lines, path, content, notation)
        texts, seen = self._texts(), list[Text]()  # A pipe cannot be read twice.

        def remembered() -> Iterator[Text]:
            for text in texts:
                seen.append(text)
                yield text

        again = self.lines if content is not None or path.is_file() else None
        sheet = Sheet(_lines_in(remembered()), again, decimal=notation.decimal)
        self.top = list(islice(_checked(path, sheet), TOP_ROWS))
        self.separator, self._is_unquoted = sheet.separator, sheet.is_unquoted
        self.about_rows, self.has_byte_order_mark = about_rows(seen[0]), seen[0].has_byte_order_mark
        self._unread: Iterator[Text] | None = chain(seen, texts)

    def lines(self) -> Iterator[str]:
        """The file's lines, read afresh."""
        return _lines_in(self._texts())

    def rows(self, mark: str = ".") -> Iterator[Row]:
        return split_lines(self.path, self.separator, self._is_unquoted, _lines_in(self._from_the_start()))

    def pieces(self, headings: Row, rows: int, may_be_short: bool = True) -> Iterator[Piece]:
        from expert.formats.splitting import Splitter, row_ends

        texts = self._from_the_start()
        if not self._is_unquoted:
            texts = whole_rows(self.path, texts, partial(row_ends, self.separator))
        splitter = Splitter(self.path, self.separator, self._is_unquoted, *headings, may_be_short)
        for text in texts:
            for part in text.split(rows):
                yield Piece(partial(splitter.block, part), len(part.ends), part.done)

    def _from_the_start(self) -> Iterator[Text]:
        texts, self._unread = self._unread or self._texts(), None
        return texts


def split_lines(
    path: Path, separator: str, is_unquoted: bool, lines: Iterable[str], lines_above: int = 0
) -> Iterator[Row]:
    """The rows in some lines of a file whose separator and quoting are known."""
    sheet = Sheet(lines, separator=separator)
    sheet.is_unquoted = is_unquoted
    return _checked(path, sheet, lines_above)


def _lines_in(texts: Iterable[Text]) -> Iterator[str]:
    return chain.from_iterable(map(bytes.decode, io.BytesIO(text.data)) for text in texts)


def _checked(path: Path, rows: Iterable[Row], lines_above: int = 0) -> Iterator[Row]:
    try:
        for line, cells in rows:
            yield lines_above + line, cells
    except CsvError as error:
        raise fault_at(path, lines_above + error.line, str(error), "Check its quotes.") from None
