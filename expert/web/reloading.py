"""Follows edits to the files of a knowledge base."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from expert.api.knowledge_base import KnowledgeBase
from expert.errors import ExpertError

_PAUSE = 0.2

Stamps = dict[Path, tuple[int, int, int] | None]


def stamps_of(files: Iterable[Path]) -> Stamps:
    """Returns each file's time of change, size and inode, or None where it cannot be read."""
    return {path: _stamp(path) for path in files}


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def versions(load: Callable[[], KnowledgeBase], loaded: Stamps) -> Iterator[KnowledgeBase | ExpertError]:
    """Waits for each edit, and yields the reloaded knowledge base or the error from loading it."""
    before, last_error, pause = loaded, None, _PAUSE
    while True:
        time.sleep(pause)
        now = stamps_of(loaded)
        is_being_written, before = now != before, now
        # After an error, retry even without an edit: the fix may be in a file that is not watched yet.
        if is_being_written or (now == loaded and not last_error):
            continue
        start = time.process_time()
        try:
            kb = load()
        except ExpertError as error:
            if str(error) != last_error or now != loaded:
                yield error
            loaded, last_error, pause = now, str(error), _PAUSE + 4 * (time.process_time() - start)
        else:
            before = loaded = stamps_of(kb.files) | now
            last_error, pause = None, _PAUSE
            yield kb
