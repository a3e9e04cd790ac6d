"""Checks that writing an output file will not destroy an input or another existing file."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from expert.errors import ExpertError

Inputs = Iterable[Path | str | None]
"""The files that are read. `-` is standard input, and None is an optional file that was not given."""


def refuse_inputs(output: Path, inputs: Inputs) -> None:
    """Raises if the output is one of the inputs."""
    if output.is_file() and any(_is_same_file(output, each) for each in inputs if each):
        raise ExpertError(f"{output} is an input of this run, and would be lost. Choose another name.")


def check_output(output: Path, inputs: Inputs, force: bool) -> None:
    """Raises unless the output can safely be written. Call it before the work, which may be long."""
    refuse_inputs(output, inputs)
    if output.is_dir():
        raise ExpertError(f"cannot write {output}: it is a folder")
    if not output.parent.is_dir():
        raise ExpertError(f"cannot write {output}: there is no folder {output.parent}")
    if output.is_file() and not force:
        raise ExpertError(f"{output} exists. Choose another name, or add --force to replace it.")


def _is_same_file(path: Path, other: str | Path) -> bool:
    try:
        return os.path.samestat(
            path.stat(), os.fstat(sys.stdin.fileno()) if other == "-" else Path(other).stat()
        )
    except OSError:
        return False
