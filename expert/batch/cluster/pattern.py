"""The files that a pattern such as `parts/*.parquet` stands for. This imports no table library."""

import glob
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from expert.errors import ExpertError
from expert.io.formats.suffixes import is_sheet_file

_WILDCARD = re.compile(r"[*?]|\[.+\]").search


def is_pattern(text: str) -> bool:
    """Returns whether the text has a wildcard, and is not the name of a real file."""
    return bool(_WILDCARD(text)) and not os.path.lexists(text)


def names_many_files(text: str) -> bool:
    """Returns whether the text is a pattern, or a folder of parts that is named like one file."""
    return is_pattern(text) or (is_sheet_file(Path(text)) and Path(text).is_dir())


def matching_files(pattern: str) -> dict[Path, Path]:
    """Maps each matching file to its path below the folder where the wildcards begin."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111  The quotes kept the shell from doing it.
    found = glob.glob(pattern, recursive=True) if is_pattern(pattern) else [pattern]  # noqa: PTH207
    files = sorted(
        {file for name in found for file in _files_at(Path(name)) if not _is_in_scratch(file, Path(pattern))}
    )
    if not files:
        raise ExpertError(f"no table matches {pattern}")
    fixed = Path(*_fixed_folders(pattern))
    whole = {_absolute(file): file for file in files}
    top = os.path.commonpath([_absolute(fixed), *(path.parent for path in whole)])
    return {file: path.relative_to(top) for path, file in whole.items()}


def _fixed_folders(pattern: str) -> list[str]:
    return list(takewhile(lambda name: not _WILDCARD(name), Path(pattern).parent.parts))


def _is_in_scratch(file: Path, pattern: Path) -> bool:
    """Returns whether the file is in a scratch folder such as `_temporary` that was not asked for."""
    asked = [name for name in pattern.parts if name.startswith(("_", "."))]
    return any(
        name.startswith(("_", ".")) and "=" not in name and not any(fnmatchcase(name, each) for each in asked)
        for name in file.parent.parts
    )


def partition_values(file: Path, pattern: str) -> dict[str, str]:
    """Returns the answers in a file's Hive-style partition folders, such as `region=north`.

    Folders above the data set do not count, but a pattern may spell out some just before its first wildcard.
    """
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    top = _fixed_folders(pattern) if is_pattern(pattern) else list(Path(pattern).parent.parts)
    while is_pattern(pattern) and top and "=" in top[-1]:
        top.pop()
    pairs = (
        name.partition("=") for name in Path(os.path.normpath(Path(*file.parts[len(top) :]))).parent.parts
    )
    return {
        unquote(name): unquote(value)
        for name, sign, value in pairs
        if name and sign and value != "__HIVE_DEFAULT_PARTITION__"
    }


def _files_at(path: Path) -> list[Path]:
    """Returns the table files at one match of the pattern: the file itself, or a folder's parts.

    A folder counts only if it is named like a table, as in `cases.parquet`. Marker files such as `_SUCCESS`
    are skipped, and any other match that is not named like a table is an error.
    """
    if path.is_dir():
        inside = path.rglob(f"[!._]*{path.suffix}") if is_sheet_file(path) else ()
        return [each for each in inside if not each.is_dir()]
    if is_sheet_file(path):
        return [path]
    if path.name.startswith("_"):
        return []
    raise ExpertError(f"{path} is not named as a table. Give a pattern for tables only, such as '*.csv'.")


def would_match(pattern: str, path: Path) -> bool:
    """Returns whether the pattern would find a file that is not there yet."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    wanted, path = _absolute(Path(glob.escape(str(Path.cwd())), pattern)).parts, _absolute(path)
    return any(_fits(each.parts, wanted) for each in (path, *filter(is_sheet_file, path.parents)))


def _fits(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """Returns whether the parts of a path match those of a pattern, as `glob` would."""
    if not (names and pattern):
        return not (names or pattern)
    if names[0].startswith(".") and not pattern[0].startswith("."):
        return pattern[0] == "**" and _fits(names, pattern[1:])
    if pattern[0] == "**":
        return _fits(names, pattern[1:]) or _fits(names[1:], pattern) or len(names) == len(pattern) == 1
    return fnmatchcase(names[0], pattern[0]) and _fits(names[1:], pattern[1:])


def _absolute(path: Path) -> Path:
    """Returns the absolute path. Links are not followed, so a file keeps the name that it was found by."""
    return Path(os.path.abspath(path))  # noqa: PTH100
