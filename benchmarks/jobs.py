"""Each job yields the rows of one table, headings first."""

import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random
from time import perf_counter

import numpy as np
import pexpect

import expert
from benchmarks.peers import (
    LEVEL,
    as_file,
    clips_runner,
    clips_text,
    load_clips,
    python_runner,
    signed,
)
from benchmarks.timing import race, require_equal, shown, times
from benchmarks.workloads import Workload, chain, diagnosis, layered
from expert.engine.forward.executor import preload_tape_kernel

Rows = Iterator[list[str]]

SHAPES = {
    "500 rules, 100 inputs, 5 layers": partial(layered, 500, 100, 5),
    "50 rules, 20 inputs, 2 layers": partial(layered, 50, 20, 2),
    "5,000 rules, 1,000 inputs, 5 layers": partial(layered, 5000, 1000, 5),
    "2,000 rules, 1 layer, 6 conditions": partial(layered, 2000, 200, 1, 6, 20),
    "1,000 rules, 25 layers, 2 conditions": partial(layered, 1000, 100, 25, 2),
}


def _variants() -> Iterator[tuple[str, Workload, bool]]:
    for place, (name, make) in enumerate(SHAPES.items()):
        yield name, make(), False
        if place == 0:
            yield "The same, each answer with a certainty", make(), True


def _each(run, cases: list[dict]) -> None:
    for case in cases:
        run(case)


def _conclusions(kb: expert.KnowledgeBase, case: dict) -> dict:
    return kb.run(case).conclusions


def one_case() -> Rows:
    """One case through `kb.run`"""
    yield ["Work", "expert", "CLIPS", "Python, plain", "Python, tuned"]
    # As some thousands of cases would. With EXPERT_KERNELS=interpreted, numpy does it all.
    preload_tape_kernel()
    for name, workload, uncertain in _variants():
        cases = workload.cases(250_000 // len(workload.rules), uncertain)
        ours = partial(_conclusions, expert.loads(workload.text()))
        _each(ours, (cases * 300)[:300])  # By then it has recorded its tape.
        peers = {
            "CLIPS": clips_runner(workload),
            "plain": python_runner(workload, False),
            "tuned": python_runner(workload, True),
        }
        for case in cases:
            for peer, run in peers.items():
                require_equal(peer, run(case), signed(ours(case)))
        seconds = race({peer: partial(_each, run, cases) for peer, run in {"expert": ours, **peers}.items()})
        cells = [
            f"{shown(seconds[peer] / len(cases))} ({times(seconds[peer] / seconds['expert'])})"
            for peer in peers
        ]
        yield [name, shown(seconds["expert"] / len(cases)), *cells]


def table() -> Rows:
    """100,000 cases through `kb.run_table`, for each case"""
    yield ["Work", "expert", "CLIPS", "Python, tuned"]
    for name, workload, uncertain in _variants():
        kb, count = expert.loads(workload.text()), 100_000
        random = np.random.default_rng(0)
        truths = {key: random.random(count) < 0.75 for key in workload.inputs}
        sample = range(0, count, count // max(50_000 // len(workload.rules), 20))
        if uncertain:
            percents = {
                key: random.integers(30, 100, count) * np.where(truth, 1, -1) for key, truth in truths.items()
            }
            spellings = np.array([f"yes {percent / 100}" for percent in range(-99, 100)], object)
            columns = {key: spellings[percent + 99] for key, percent in percents.items()}
            cases = [
                {key: {"yes": percent.item(row) / 100} for key, percent in percents.items()} for row in sample
            ]
        else:
            columns, cases = (
                truths,
                [{key: truth.item(row) for key, truth in truths.items()} for row in sample],
            )
        peers = {"CLIPS": clips_runner(workload), "tuned": python_runner(workload, True)}
        found = kb.run_table(columns)
        for row, case in zip(sample, cases, strict=True):
            held = [goal for goal in workload.goals if found[goal][row] is not None]
            ours = {goal: found[f"{goal}_cf"][row] * (1 if found[goal][row] else -1) for goal in held}
            for peer, run in peers.items():
                require_equal(peer, {goal: cf for goal, cf in run(case).items() if abs(cf) > LEVEL}, ours)
        jobs = {peer: partial(_each, run, cases) for peer, run in peers.items()}
        seconds = race({"expert": partial(kb.run_table, columns), **jobs}, rounds=3)
        ours, theirs = seconds["expert"] / count, [seconds[peer] / len(cases) for peer in peers]
        yield [name, shown(ours), *(f"{shown(each)} ({times(each / ours)})" for each in theirs)]


def questions() -> Rows:
    """An answer and the next question, over up to 300 questions"""
    yield ["Work", "Questions", "Median", "99th percentile", "Slowest"]
    shapes = {
        "10,000 rules, 2,000 inputs, 5 layers": lambda: layered(10_000, 2000, 5).text(),
        "10,000 rules, 100 inputs, 5 layers": lambda: layered(10_000, 100, 5).text(),
        "10,000 rules, 1 layer, 10 goals": lambda: layered(10_000, 500, 1, 3, 1000).text(),
        "10,000 rules, 1 goal with 5,000 values": lambda: diagnosis(10_000, 1000),
        "10,000 rules, 50 layers": lambda: layered(10_000, 500, 50).text(),
        "10,000 rules in one chain": lambda: chain(10_000).text(),
    }
    for name, text in shapes.items():
        session, random, seconds = expert.loads(text()).session(), Random(0), []
        question = session.next_question()
        while question and len(seconds) < 300:
            answer = "chain" in name or random.random() < 0.75  # One "no" would end the chain's questions.
            start = perf_counter()
            session.answer(question.key, answer)
            question = session.next_question()
            seconds.append(perf_counter() - start)
        yield [name, str(len(seconds)), *(shown(np.percentile(seconds, share)) for share in (50, 99, 100))]


def loading() -> Rows:
    """Loading from a file"""
    yield ["Rules", "expert", "For each rule", "CLIPS"]
    for rules in (1000, 10_000, 100_000):
        workload = layered(rules, rules // 5, 5)
        with (
            as_file(workload.text(), "rules.kb") as ours,
            as_file(clips_text(workload), "rules.clp") as theirs,
        ):
            jobs = {"expert": partial(expert.load, ours), "CLIPS": partial(load_clips, theirs)}
            seconds = race(jobs, rounds=5 if rules <= 10_000 else 1)
        peer = f"{shown(seconds['CLIPS'])} ({times(seconds['CLIPS'] / seconds['expert'])})"
        yield [f"{rules:,}", shown(seconds["expert"]), shown(seconds["expert"] / rules), peer]


def start() -> Rows:
    """From the command to the first question of `car`, in a terminal"""
    yield ["expert consult car", "Importing numpy, lark and prompt_toolkit"]

    def consult() -> pexpect.spawn:
        child = pexpect.spawn(str(Path(sysconfig.get_path("scripts"), "expert")), ["consult", "car"])
        child.expect_exact("What happens when you try to start it?")
        child.expect_exact(">")
        return child

    imports = partial(
        subprocess.run, [sys.executable, "-c", "import numpy, lark, prompt_toolkit"], check=True
    )
    seconds = race({"expert": consult, "imports": imports}, rounds=11)
    yield [
        shown(seconds["expert"]),
        f"{shown(seconds['imports'])} ({times(seconds['imports'] / seconds['expert'])})",
    ]


JOBS = {job.__name__: job for job in (one_case, table, questions, loading, start)}
