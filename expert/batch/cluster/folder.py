"""Writes an output folder that appears whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from expert.errors import ExpertError


def check_folder(folder: Path) -> None:
    """Raises unless the folder is new or empty, and can be replaced."""
    if not folder.resolve().parent.is_dir():
        raise ExpertError(f"cannot write {folder}: there is no folder {folder.parent}")
    if not folder.exists():
        return
    if not folder.is_dir() or any(folder.iterdir()):
        raise ExpertError(f"{folder} exists. The results go in a new folder: choose another name.")
    if os.path.ismount(folder.resolve()) or folder.samefile("."):
        raise ExpertError(f"the results cannot take the place of {folder}. Name a new folder inside it.")


@contextmanager
def atomic_folder(folder: Path, names: Iterable[Path]) -> Iterator[list[Path]]:
    """Gives a draft for each name, then moves only those into the folder, not what a dead worker left."""
    target, names = folder.resolve(), list(names)
    scratch = target.with_name(f".{os.urandom(6).hex()}.part")
    drafts = [scratch / f"{number}{name.suffix}" for number, name in enumerate(names)]
    with _writing(folder):
        scratch.mkdir()
    try:
        yield drafts
        with _writing(folder):
            whole = scratch / "whole"
            for draft, name in zip(drafts, names, strict=True):
                (whole / name).parent.mkdir(parents=True, exist_ok=True)
                draft.rename(whole / name)
            if target.is_dir():
                shutil.copymode(target, whole)
                target.rmdir()  # Windows cannot rename onto it. This fails if it has been filled meanwhile.
            whole.rename(target)
    finally:
        # Under another name, it is out of reach of tasks that are still running.
        with suppress(OSError):  # Windows refuses while one of them has a draft open.
            scratch = scratch.rename(scratch.with_suffix(".gone"))
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExpertError(f"cannot write {folder}: {error.strerror}") from None
