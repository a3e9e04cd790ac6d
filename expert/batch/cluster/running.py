"""Runs the parts of a batch into a folder, locally or on a cluster."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from expert.batch.cluster.folder import atomic_folder
from expert.batch.cluster.parts import Part
from expert.batch.files.running import RunOptions, RunSummary, run_file
from expert.engine.compiled import CompiledKB
from expert.errors import ExpertError

_SECONDS_BETWEEN_UPDATES = 0.5


class Progress:
    """How far all the parts have come. A part that is run again is not counted twice."""

    def __init__(self, parts: Sequence[Part], show: Callable[[Progress], None]) -> None:
        self.done, self.rows, self.has_workers = 0.0, 0, True
        whole = sum(part.size for part in parts)
        self._shares, self._reached = [part.size / whole for part in parts], [(0.0, 0)] * len(parts)
        self._show = show

    def update(self, number: int, done: float, rows: int) -> None:
        before, self._reached[number] = self._reached[number], max(self._reached[number], (done, rows))
        self.done += (self._reached[number][0] - before[0]) * self._shares[number]
        self.rows += self._reached[number][1] - before[1]
        self._show(self)

    def wait(self, has_workers: bool) -> None:
        self.has_workers = has_workers
        self._show(self)


class _Task(NamedTuple):
    number: int
    part: Part
    draft: Path

    def __str__(self) -> str:
        return str(self.part.source)


def run_locally(
    kb: CompiledKB, parts: Sequence[Part], folder: Path, options: RunOptions, progress: Progress
) -> list[RunSummary]:
    """Runs one part after another, each on all the cores."""
    with atomic_folder(folder, [part.name for part in parts]) as drafts:
        tasks = [_Task(n, part, drafts[n]) for n, part in enumerate(parts)]
        return [_run(kb, options, task, progress.update) for task in tasks]


def run_on_cluster(
    kb: CompiledKB, parts: Sequence[Part], folder: Path, options: RunOptions, progress: Progress, address: str
) -> list[RunSummary]:
    """Runs the parts on Dask. The workers read and write the files themselves, at the same paths."""
    from expert.batch.cluster.connection import connected, map_parts

    def on_progress(message: tuple[str, int, float, int]) -> None:
        if message[0] == str(drafts[0].parent):  # Other runs may share the scheduler.
            progress.update(*message[1:])

    summaries: dict[int, RunSummary] = {}
    work = partial(_run_on_worker, kb, replace(options, jobs=1))
    with (
        connected(address, min(options.jobs, len(parts))) as client,
        atomic_folder(folder, [part.name for part in parts]) as drafts,
    ):
        tasks = [
            _Task(n, replace(each, source=each.source.absolute()), drafts[n]) for n, each in enumerate(parts)
        ]
        for number, summary in map_parts(client, work, tasks, on_progress, progress.wait):
            summaries[number] = summary
            progress.update(number, 1.0, summary.rows)
    return [summaries[number] for number in range(len(parts))]


def _run_on_worker(kb: CompiledKB, options: RunOptions, task: _Task) -> RunSummary:
    from expert.batch.cluster.connection import send_progress

    last_sent = time.monotonic()

    def check(path: Path) -> None:
        if not path.exists():
            raise ExpertError(f"a worker cannot see {path}. Each needs the same files at the same paths.")

    def note(number: int, done: float, rows: int) -> None:
        nonlocal last_sent
        check(task.draft.parent)  # It goes when the run is given up, and so this task stops too.
        if time.monotonic() > last_sent + _SECONDS_BETWEEN_UPDATES:
            send_progress([str(task.draft.parent), number, done, rows])
            last_sent = time.monotonic()

    check(task.part.source)
    return _run(kb, options, task, note)


def _run(
    kb: CompiledKB, options: RunOptions, task: _Task, note: Callable[[int, float, int], None]
) -> RunSummary:
    def progress(summary: RunSummary) -> None:
        note(task.number, summary.done, summary.rows)

    options = replace(options, implied=task.part.implied)
    try:
        return run_file(kb, task.part.source, task.draft, options, progress, task.part.row_groups)
    except ExpertError as error:
        if str(task.part.source) in str(error):
            raise
        raise ExpertError(f"{task.part.source}: {error}") from None
