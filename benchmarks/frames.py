"""`kb.run_table` on each kind of frame, and on what is not plain rules."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import numpy as np
import polars as pl
import pyarrow as pa

import expert
from benchmarks.timing import race, shown, times
from benchmarks.workloads import layered
from tests.support.batch.random_tables import columns_of, random_cases

Rows = Iterator[list[str]]

ROWS = 200_000


def _in_threads(kb: expert.KnowledgeBase, table: pa.Table) -> pa.Table:
    with ThreadPoolExecutor(2) as pool:
        return pa.Table.from_batches(pool.map(kb.run_table, table.to_batches(ROWS // 4)))


def frames() -> Rows:
    """200,000 rows of 100 columns through 500 rules, for each row"""
    yield ["Table", "Time", "Speed beside numpy"]
    workload, random = layered(500, 100, 5), np.random.default_rng(0)
    kb, truths = expert.loads(workload.text()), {key: random.random(ROWS) < 0.75 for key in workload.inputs}
    flags = pa.table(truths)
    words = pa.table({key: pa.array(["no", "yes"]).take(own.view(np.uint8)) for key, own in truths.items()})
    jobs = {"numpy, booleans": partial(kb.run_table, truths)}
    for cells, table in {"booleans": flags, "`yes` and `no`": words}.items():
        kinds = {"Arrow": table, "polars": pl.DataFrame(table), "pandas": table.to_pandas()}
        jobs |= {f"{kind}, {cells}": partial(kb.run_table, frame) for kind, frame in kinds.items()}
    jobs["Arrow, booleans, in two threads"] = partial(_in_threads, kb, flags)
    names, expected = [f"{goal}_cf" for goal in workload.goals], kb.run_table(truths)
    for name, job in jobs.items():
        found = job()
        if not all(np.array_equal(np.asarray(found[each]), expected[each], equal_nan=True) for each in names):
            raise SystemExit(f"{name} gives other certainties")
    seconds = race(jobs, rounds=3)
    for name, own in seconds.items():
        yield [name, shown(own / ROWS), times(seconds["numpy, booleans"] / own)]


def _one_by_one(kb: expert.KnowledgeBase, cases: list[dict], explain: bool) -> list[object]:
    results = map(kb.run, cases)
    return [(each.conclusions, each.advice, explain and str(each.how())) for each in results]


def frame_features() -> Rows:
    """Random cases for the bundled knowledge bases as an Arrow table, for each row"""
    yield ["Work", "Rows", "`kb.run_table`", "`kb.run` for each row"]
    for work, name, count, explain in [
        ("Rules", "car", 20_000, False),
        ("Rules, explained", "car", 20_000, True),
        ("Lists of lists of instances", "mycin", 20_000, False),
        ("A series for a Kalman filter", "tank", 20_000, False),
        ("Predicates, with facts in half of the rows", "access", 1000, False),
    ]:
        kb = expert.load(name)
        cases = random_cases(Random(0), kb, count, 0)
        table = pa.table(columns_of(cases))
        sample = cases[:300]
        if kb.run_table(table[:300])["advice"].to_pylist() != [kb.run(case).advice for case in sample]:
            raise SystemExit(f"{name} gives other advice over a table")
        ours, single = (
            partial(kb.run_table, table, explain=explain),
            partial(_one_by_one, kb, sample, explain),
        )
        seconds = race({"table": ours, "single": single}, rounds=3)
        row, case = seconds["table"] / count, seconds["single"] / len(sample)
        yield [f"{work} (`{name}`)", f"{count:,}", shown(row), f"{shown(case)} ({times(case / row)})"]


JOBS = {"frames": frames, "frame_features": frame_features}
