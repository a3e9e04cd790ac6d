"""Divides the files of a pattern into parts, each with a name of its own for its results."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from expert.batch.cluster.folder import check_folder
from expert.batch.cluster.pattern import matching_files, partition_values, would_match
from expert.errors import ExpertError
from expert.io.formats.parquet import ParquetReader
from expert.io.formats.suffixes import WRITE_FORMATS, input_format
from expert.util import switches
from expert.util.files import reading


@dataclass(frozen=True)
class Part:
    """A file, or some row groups of a Parquet file, that one task runs."""

    source: Path
    row_groups: range | None
    name: Path
    """Where its results go in the output folder."""
    size: float
    """About how many bytes are read."""
    implied: dict[str, str]
    """The answers that its folders give."""


def plan_parts(pattern: str, folder: Path, as_json: bool, may_cut: bool) -> list[Part]:
    """Returns the parts of a pattern's files.

    It refuses whatever is seen to be wrong before any row is run.
    """
    files = matching_files(pattern)
    check_folder(folder)
    parts, taken = [], set(files.values())
    for source, own in files.items():
        cuts = _row_group_ranges(source, may_cut)
        suffix = ".json" if as_json else own.suffix if own.suffix.lower() in WRITE_FORMATS else ".xlsx"
        for number, groups in enumerate(cuts):
            stem = f"{own.stem}.{number:05}" if len(cuts) > 1 else own.stem
            name = own.with_name(stem + suffix)
            while name != own and name in taken:
                name = name.with_stem(f"{name.stem}_")
            taken.add(name)
            size = (source.stat().st_size + 1) / len(cuts)
            parts.append(Part(source, groups, name, size, partition_values(source, pattern)))

    suffixes = {part.name.suffix.lower() for part in parts}
    if folder.suffix.lower() in WRITE_FORMATS.keys() - {""} and {folder.suffix.lower(), *suffixes} != {
        ".parquet"
    }:
        raise ExpertError(f"{folder} is named like a file, but the results of {pattern} go in a folder.")
    if any(would_match(pattern, folder / part.name) for part in parts):
        raise ExpertError(
            f"{pattern} would match the results in {folder}, and a later run would take them for cases. "
            "Choose a folder outside the pattern."
        )
    return parts


def _row_group_ranges(source: Path, may_cut: bool) -> list[range | None]:
    if input_format(source) != "parquet":
        with reading(source):
            return [None]
    is_long = ParquetReader(source, None, None).estimated_rows > switches.MOST_PART_ROWS
    return list(_row_groups(source)) if may_cut and is_long else [None]


def _row_groups(source: Path) -> Iterator[range]:
    with reading(source) as stream:
        layout = pq.read_metadata(stream)
    start = rows = 0
    for group in range(layout.num_row_groups):
        size = layout.row_group(group).num_rows
        if rows and rows + size > switches.MOST_PART_ROWS:
            yield range(start, group)
            start, rows = group, 0
        rows += size
    yield range(start, layout.num_row_groups)
