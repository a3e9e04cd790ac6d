"""Opens a file of rows in any format. Arrow is imported only for the formats that need it."""

from pathlib import Path

from expert.errors import ExpertError
from expert.io.cells import Notation
from expert.io.formats.csv_reading import CsvReader
from expert.io.formats.reader import SheetReader
from expert.io.formats.suffixes import input_format
from expert.util.extras import require_extra


def open_reader(
    path: Path,
    sheet: str | None = None,
    content: bytes | None = None,
    *,
    notation: Notation | None = None,
    jobs: int = 1,
    row_groups: range | None = None,
) -> SheetReader:
    """Returns the reader for a file's suffix. `content` stands in for a file that has been read already."""
    file_format, notation = input_format(path), notation or Notation()
    if sheet is not None and file_format != "excel":
        raise ExpertError(f"{path} is not a workbook, so it has no sheets to choose from.")
    if notation.encoding and file_format in ("excel", "parquet"):
        option = notation.option("encoding", notation.encoding)
        raise ExpertError(f"{path} is not a text file, so it has no encoding. Leave out {option}.")
    if file_format == "csv":
        return CsvReader(path, content, notation)
    if content is None and path.is_fifo():
        raise ExpertError(f"cannot read {path}: only CSV and TSV can be read from a pipe.")
    if file_format == "parquet":
        from expert.io.formats.parquet import ParquetReader

        return ParquetReader(path, content, row_groups)
    if file_format == "jsonl":
        from expert.io.formats.json_lines import JsonLinesReader

        return JsonLinesReader(path, content, notation, jobs)
    require_extra("excel", "reading a workbook", "python_calamine")
    from expert.io.formats.excel_reading import ExcelReader

    return ExcelReader(path, content, sheet)
