"""`expert run` over table files, timed as the whole command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

import expert
from benchmarks.peers import LEVEL, clips_runner
from benchmarks.timing import race, require_equal, shown, times
from benchmarks.workloads import layered
from expert.io.formats.opening import open_reader
from expert.io.formats.writing import SheetWriter

Rows = Iterator[list[str]]

ROWS = int(os.environ.get("EXPERT_ROWS", 1_000_000))
"""The environment can lower this for a quick look."""
WORKLOAD = layered(500, 100, 5)
NAMES = {"parquet": "Parquet", "csv": "CSV", "jsonl": "JSON Lines", "xlsx": "Excel"}
_AT_ONCE, _CHECKED = 50_000, 300

MIXED = "\n".join(
    [
        *(f"attribute amount{n}: number attribute day{n}: date" for n in range(4)),
        *(f"attribute flag{n}: yes/no attribute grade{n}: one of low, medium, high" for n in range(4)),
        "attribute name: text attribute town: text attribute total: number = amount0 + amount1 + amount2",
        "attribute action: one of accept, refer, decline attribute worries: any of w0, w1, w2, w3",
        "goal action, worries, total",
        *(f"if amount{n} > 700 and grade{n} is high then worries is w{n} cf 0.8" for n in range(4)),
        *(f"if flag{n} and day{n} < 2024-01-01 then action is refer cf 0.4" for n in range(4)),
        'if total > 2200 then action is decline cf 0.9 and advise "Write to {name} in {town} about {total}."',
        'if total < 900 then action is accept cf 0.7 and advise "Send the usual letter."',
    ]
)


def _truths(count: int) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng(0)
    for start in range(0, count, _AT_ONCE):
        size = min(_AT_ONCE, count - start)
        yield pa.record_batch({name: random.random(size) < 0.75 for name in WORKLOAD.inputs})


def _mixed(count: int) -> pa.RecordBatch:
    """One answer in twenty is missing."""
    random = np.random.default_rng(0)
    columns = {"name": [f"Customer {number}" for number in range(count)]}
    columns["town"] = random.choice(["Leeds", "Köln", "Washington, DC", "St Ives"], count)
    for n in range(4):
        columns[f"amount{n}"] = random.integers(0, 100_000, count) / 100
        columns[f"day{n}"] = np.datetime64(date(2020, 1, 1)) + random.integers(0, 2500, count)
        columns[f"flag{n}"] = random.random(count) < 0.3
        columns[f"grade{n}"] = random.choice(["low", "medium", "high"], count)
    carried = {"id": [f"{number:08}" for number in range(count)], "batch": random.integers(0, 500, count)}
    return pa.record_batch(
        carried | {name: pa.array(cells, mask=random.random(count) < 0.05) for name, cells in columns.items()}
    )


def _save(batches: Iterator[pa.RecordBatch], path: Path) -> None:
    output = SheetWriter.to(path)
    output.write(map(output.encode, batches))


@contextmanager
def _folder(rules: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "rules.kb").write_text(rules, encoding="utf-8")
        yield Path(name)


def _command(folder: Path, form: str, *options: str) -> list[str | Path]:
    files = [folder / "rules.kb", folder / f"in.{form}", "-o", folder / f"out.{form}"]
    return [sys.executable, "-m", "expert", "run", *files, *options]


def _run(folder: Path, form: str, *options: str) -> None:
    subprocess.run(_command(folder, form, *options), check=True, stderr=subprocess.PIPE)


def _check_against_clips(path: Path, run) -> list[dict]:
    """Gives the cases, which come from all through the file."""
    options = csv.ConvertOptions(true_values=["yes"], false_values=["no"])
    table = pq.read_table(path) if path.suffix == ".parquet" else csv.read_csv(path, convert_options=options)
    if not table.select(WORKLOAD.inputs).equals(pa.Table.from_batches(_truths(ROWS))):
        raise SystemExit(f"{path.name} does not have the rows of the input, in their order")
    cases = []
    for row in table.take(np.linspace(0, ROWS - 1, _CHECKED).astype(int)).to_pylist():
        cases.append({name: row[name] for name in WORKLOAD.inputs})
        held = [goal for goal in WORKLOAD.goals if row[goal] is not None]
        ours = {goal: row[f"{goal}_cf"] * (1 if row[goal] else -1) for goal in held}
        require_equal("CLIPS", {goal: cf for goal, cf in run(cases[-1]).items() if abs(cf) > LEVEL}, ours)
    return cases


def table_files() -> Rows:
    """1,000,000 rows and 500 rules, from file to file"""
    yield ["Files", "The command", "For each row", "With --jobs 1", "CLIPS, for each case in memory"]
    clips = clips_runner(WORKLOAD)
    for form in ("parquet", "csv"):
        with _folder(WORKLOAD.text()) as folder:
            _save(_truths(ROWS), folder / f"in.{form}")
            _run(folder, form)
            cases = _check_against_clips(folder / f"out.{form}", clips)
            jobs = {
                "expert": partial(_run, folder, form),
                "alone": partial(_run, folder, form, "--jobs", "1"),
                "CLIPS": lambda cases=cases: list(map(clips, cases)),
            }
            seconds = race(jobs, rounds=3)
        ours, theirs = seconds["expert"] / ROWS, seconds["CLIPS"] / len(cases)
        figures = map(shown, (seconds["expert"], ours, seconds["alone"]))
        yield [NAMES[form], *figures, f"{shown(theirs)} ({times(theirs / ours)})"]


def _peak_memory(command: list[str | Path]) -> int:
    """Of all the processes together, where a page that they share counts once."""
    peak = 0
    with psutil.Popen(command) as parent:
        while parent.poll() is None:
            try:
                peak = max(peak, sum(each.memory_full_info().pss for each in [parent, *parent.children()]))
            except psutil.Error:
                continue
            time.sleep(0.05)
    if parent.returncode:
        raise SystemExit(f"the command ended with status {parent.returncode}")
    return peak


def table_memory() -> Rows:
    """The peak memory of all the command's processes, with 500 rules"""
    yield ["Files", f"{ROWS:,} rows", f"{10 * ROWS:,} rows"]
    for form in ("parquet", "csv"):
        peaks = []
        for count in (ROWS, 10 * ROWS):
            with _folder(WORKLOAD.text()) as folder:
                _save(_truths(count), folder / f"in.{form}")
                peaks.append(f"{_peak_memory(_command(folder, form)) / 1e6:.0f} MB")
        yield [NAMES[form], *peaks]


def _check_against_single_cases(path: Path, table: pa.RecordBatch) -> None:
    kb = expert.loads(MIXED)
    rows = open_reader(path).rows()
    names = next(rows)[1]
    for (_, cells), case in zip(rows, table[:_CHECKED].to_pylist(), strict=False):
        found = dict(zip(names, cells, strict=True))
        result = kb.run(
            {key: cell for key, cell in case.items() if cell is not None and key not in ("id", "batch")}
        )
        expected = case["id"], result.best("action") or "", len(result.advice) > 0
        if (found["id"], found["action"], bool(found["advice"])) != expected:
            raise SystemExit(f"{path.name} has {found}, where {expected} was expected")


def mixed_table() -> Rows:
    """20 columns of numbers, dates, choices and texts, with advice, from file to file"""
    sizes = 10, ROWS // 10
    yield ["Files", *(f"{count:,} rows" for count in sizes)]
    for form in ("parquet", "csv", "jsonl", "xlsx"):
        figures = []
        for table in map(_mixed, sizes):
            with _folder(MIXED) as folder:
                _save(iter([table]), folder / f"in.{form}")
                _run(folder, form)
                _check_against_single_cases(folder / f"out.{form}", table)
                figures.append(shown(race({form: partial(_run, folder, form)}, rounds=3)[form]))
        yield [NAMES[form], *figures]


JOBS = {job.__name__: job for job in (table_files, table_memory, mixed_table)}
