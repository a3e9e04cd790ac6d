"""Reads a sheet of a workbook: Excel's formats, and OpenDocument."""

import io
from collections.abc import Callable, Container, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError
from python_calamine import SheetTypeEnum as Kind
from python_calamine import SheetVisibleEnum as Visibility

from expert.errors import ExpertError
from expert.io.cells import SheetLayout, SheetRow
from expert.io.formats.merged_cells import is_filled, unmerged
from expert.io.formats.number_formats import (
    SAVE_AS_XLSX,
    FormattedNumber,
    as_shown,
    is_percentage,
    pads_decimals,
    spells_identifier,
    word_unknown_format,
)
from expert.io.formats.open_document import details_of
from expert.io.formats.python_columns import arrow_type_for, as_batch, python_types
from expert.io.formats.reader import (
    TOP_ROWS,
    PendingBlock,
    RowBlock,
    SheetReader,
    damaged_file_error,
    data_rows,
    error_at_line,
)
from expert.io.formats.text_columns import cell_text
from expert.io.formats.xlsx_cells import UNREADABLE, formula_without_value, number_formats
from expert.util.files import LARGEST_DATA, LARGEST_SOURCE, MEGABYTE, read_bytes
from expert.util.text import fold, listing
from expert.values.number import LARGEST_EXACT

_Row = tuple[int, list[Any]]
_Formats = dict[int, dict[int, str]]
"""The number formats of some cells, by row and column."""

_MOST_COMPRESSION = 100


def _opened(path: Path, content: bytes | None) -> io.BytesIO:
    """Returns the workbook's bytes as a stream. It refuses one that would unpack to too much."""
    content = read_bytes(path, LARGEST_DATA) if content is None else content
    if is_zipfile(stream := io.BytesIO(content)):
        size = sum(part.file_size for part in ZipFile(stream).infolist())
        if size > max(_MOST_COMPRESSION * len(content), LARGEST_SOURCE):
            raise ExpertError(
                f"{path} unpacks to {size // MEGABYTE:,} MB, "
                f"and the limit is {_MOST_COMPRESSION} times its size."
            )
    stream.seek(0)
    return stream


class ExcelReader(SheetReader):
    """Holds one sheet in memory, through calamine, and adds its merged cells and number formats."""

    def __init__(self, path: Path, content: bytes | None, sheet: str | None) -> None:
        self.path = path
        self._formats: _Formats = {}  # The formats that `pending_blocks` applies.
        try:
            self._stream = stream = _opened(path, content)
            with CalamineWorkbook.from_filelike(stream) as book:
                is_open_document = path.suffix.lower() == ".ods"
                self._sheet = self._choose_sheet(book, sheet, not is_open_document)
                name = self._sheet.name
                self._details = details = details_of(stream, name) if is_open_document else None
                self._spans = details.spans if details else self._sheet.merged_cell_ranges
                unsaved = details.formula_without_value if details else formula_without_value(stream, name)
        except (CalamineError, *UNREADABLE) as error:
            if "Cell limit" in str(error):
                raise ExpertError(
                    f"{path}: the sheet spans too many cells. Clear any that lie far from the table."
                ) from None
            raise damaged_file_error(path, "a workbook without a password", error) from None
        if unsaved:
            raise ExpertError(
                f"{path}: the formula in {unsaved} was saved without its value. "
                "Open the workbook in a spreadsheet program, recalculate it, and save it again."
            )
        self.top = [(line, _texts(cells)) for line, cells in islice(self._values({}), TOP_ROWS)]
        self.estimated_rows = self._sheet.height

    def _choose_sheet(self, book: CalamineWorkbook, wanted: str | None, with_spans: bool) -> CalamineSheet:
        """Loads the sheet with that name or number, or else the first visible one that is not empty."""
        load = partial(book.get_sheet_by_name, load_merged_cells=with_spans)
        sheets = [each for each in book.sheets_metadata if each.typ == Kind.WorkSheet]
        names = [each.name for each in sheets]
        if wanted is not None:
            spelt = {str(place): name for place, name in enumerate(names, 1)}
            spelt |= {fold(name.strip()): name for name in names}
            if not (name := spelt.get(fold(str(wanted).strip()))):
                raise ExpertError(f"{self.path} has no sheet {wanted}. It has {listing(names, 'and')}.")
            return load(name)
        shown = [each.name for each in sheets if each.visible == Visibility.Visible]
        for sheet in map(load, shown):
            if sheet.height:
                if others := shown[shown.index(sheet.name) + 1 :]:
                    self.remark = f"The sheet {sheet.name} is read. --sheet chooses {listing(others)}."
                return sheet
        raise ExpertError(f"{self.path} has no sheet with anything in it.")

    def _values(self, formats: _Formats, show: Callable[[float, str], Any] = as_shown) -> Iterator[_Row]:
        """Yields the number and the Python values of each row that is not blank."""

        def shown(row: _Row) -> _Row:
            number, cells = row
            for column, code in formats.get(number, {}).items():
                if column < len(cells) and type(cells[column]) in (int, float):
                    cells[column] = show(cells[column], code)
            return row

        rows = self._sheet.iter_rows(preserve_errors=True, empty_as_none=True) if self._sheet.height else ()
        filled = map(shown, (row for row in enumerate(rows, 1) if any(map(is_filled, row[1]))))
        return unmerged(filled, self._spans, self._margin) if self._spans else filled

    @property
    def _margin(self) -> int:
        return (self._sheet.start or (0, 0))[1]

    def _read_formats(
        self, percent: Container[int], codes: Container[int], texts: Container[int]
    ) -> _Formats | None:
        """Returns the cells' number formats, or None if the file does not record them.

        It keeps percentages in the columns `percent`, identifiers in `codes`, and padded decimals in `texts`.
        """
        sorts = [(is_percentage, percent), (spells_identifier, codes), (pads_decimals, texts)]

        @cache
        def columns_for(code: str) -> Container[int]:
            return next((columns for is_of_sort, columns in sorts if is_of_sort(code)), ())

        cells = number_formats(self._stream, self._sheet.name, lambda code: bool(columns_for(code)))
        if self._details:
            ranges = self._details.formats
            cells = ((row, each, code) for rows, columns, code in ranges for row in rows for each in columns)
        if cells is None:
            return None
        formats: _Formats = {}
        margin = self._margin
        for row, column, code in cells:
            if column - margin in columns_for(code):
                formats.setdefault(row, {})[column - margin] = code
        return formats

    def apply_number_formats(self, percent: set[int], codes: set[int], texts: set[int]) -> None:
        formats = self._read_formats(percent, codes, texts)
        self._formats = formats or {}
        # In an .ods file, a style may still show a plain fraction as a percentage.
        doubtful = sorted(percent | texts if formats is None else percent if self._details else ())
        for line, cells in self._values(self._formats, lambda *_: None) if doubtful else ():
            for column in doubtful:
                if type(cell := cells[column]) in (int, float) and (formats is None or 0 < abs(cell) < 1):
                    problem = word_unknown_format(cell_text(_value(cell)), column in percent)
                    raise error_at_line(self.path, line, problem, SAVE_AS_XLSX)

    def rows(self, mark: str = ".") -> Iterator[SheetRow]:
        def formatted(number: float, code: str | None) -> FormattedNumber:
            stored = cell_text(_value(number), mark)
            shown = cell_text(_value(as_shown(number, code, mark)), mark) if code else stored
            in_percent = shown if code and is_percentage(code) else None
            cell = FormattedNumber(stored if in_percent else shown)
            cell.stored, cell.in_percent, cell.has_known_format = stored, in_percent, code is not None
            return cell

        every = range(self._sheet.width)
        formats = self._read_formats(every, every, every)
        for line, cells in self._values(formats or {}, formatted):
            if formats is None:
                cells = [formatted(each, None) if type(each) in (int, float) else each for each in cells]
            yield line, _texts(cells, mark)

    def pending_blocks(self, headings: SheetRow, rows: int) -> Iterator[PendingBlock]:
        types_seen = [set[type]() for _ in headings[1]]
        layout = SheetLayout(headings[1])
        for _, columns in self._columns(headings, layout, rows):
            for own, cells in zip(types_seen, columns, strict=True):
                own |= python_types(cells)
        schema = pa.schema({str(place): arrow_type_for(own) for place, own in enumerate(types_seen)})
        repeated = layout.repeated_lines  # The first block reports them all.
        for lines, columns in self._columns(headings, SheetLayout(headings[1]), rows):
            done = lines[-1] / (self._sheet.total_height + 1) if lines else 1.0
            block = partial(
                RowBlock, as_batch(columns, schema), np.array(lines, np.intp), repeated_lines=repeated
            )
            yield PendingBlock(block, len(lines), done)
            repeated = []

    def _columns(
        self, headings: SheetRow, layout: SheetLayout, size: int
    ) -> Iterator[tuple[list[int], list[list[Any]]]]:
        """Yields the lines and the columns of the data rows, `size` rows at a time."""
        line, names = headings
        named = names.index(max(names, key=len))
        folded = {fold(name.strip()) for name in names}

        def is_case(number: int, cells: list[Any]) -> bool:
            if type(cells[named]) is not str or fold(cells[named].strip()) not in folded:
                return True
            return bool(list(data_rows(self.path, layout, [(number, _texts(cells))])))

        body = (row for row in self._values(self._formats) if row[0] > line and is_case(*row))
        rows = list(islice(body, size))
        while True:
            columns = list(zip(*(cells for _, cells in rows), strict=True)) or [()] * len(names)
            yield [number for number, _ in rows], list(map(_column, columns))
            if not (rows := list(islice(body, size))):
                return


def _texts(cells: list[Any], mark: str = ".") -> list[str]:
    return [cell if type(cell) is FormattedNumber else cell_text(_value(cell), mark) for cell in cells]


def _column(cells: tuple[Any, ...]) -> list[Any]:
    return list(cells if {float, CellError}.isdisjoint(map(type, cells)) else map(_value, cells))


def _value(cell: Any) -> Any:
    """Returns a whole float as an int, and an error such as #DIV/0! as text, so it is not read as empty."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < LARGEST_EXACT else cell
    return cell.value if type(cell) is CellError else cell
