"""Learning a network from a CSV file, beside pyAgrum's BNLearner."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyagrum as gum
from scipy.special import gammaln

import expert
from benchmarks.models.networks import FOLDER
from benchmarks.timing import race, shown, times
from expert.learning.bayes_net import nodes_of

ROWS = 100_000
ALARM = FOLDER / "alarm.bif"
_SEARCHES = ("GreedyHillClimbing", "LocalSearchWithTabuList")
"""MIIC is slower, and K2 must be told the order of the nodes."""


def _bdeu(frame: pd.DataFrame, parents: dict[str, list[str]]) -> float:
    """With an equivalent sample size of 1. It shares no code with either learner."""
    score = 0.0
    for child, own in parents.items():
        cells = frame.groupby([*own, child]).size()
        rows = frame.groupby(own).size() if own else np.array([len(frame)])
        in_row = 1 / np.prod([frame[each].nunique() for each in own])
        in_cell = in_row / frame[child].nunique()
        score += (gammaln(in_cell + cells) - gammaln(in_cell)).sum()
        score -= (gammaln(in_row + rows) - gammaln(in_row)).sum()
    return score


def _their_tables(table: Path, threads: int) -> gum.BayesNet:
    network = gum.loadBN(str(ALARM))
    learner = gum.BNLearner(str(table), network)
    learner.setNumberOfThreads(threads)
    learner.useBDeuPrior(1)
    return learner.learnParameters(network.dag())


def _their_network(table: Path, search: str, threads: int) -> gum.BayesNet:
    """With more than one thread it needs idle cores, and is far slower on a busy machine."""
    learner = gum.BNLearner(str(table))
    learner.setNumberOfThreads(threads)
    learner.useScoreBDeu()
    getattr(learner, f"use{search}")()
    arrows = learner.learnDAG()
    learner.useBDeuPrior(1)
    return learner.learnParameters(arrows, False)


def _fastest(runners: dict[str, Callable]) -> tuple[str, Callable]:
    seconds = race(runners, 1)
    best = min(seconds, key=seconds.get)
    return best, runners[best]


def _require_equal_tables(ours: expert.KnowledgeBase, theirs: gum.BayesNet) -> None:
    for node in nodes_of(ours):
        table = theirs.cpt(node.name).reorganize([node.name, *reversed(node.parents)]).toarray()
        if not np.allclose(table, node.cpt, rtol=1e-5, atol=0):
            raise SystemExit(f"pyAgrum learns another table for {node.name}")


def network_learning() -> Iterator[list[str]]:
    """Learning from a CSV file of 100,000 rows of alarm"""
    if not ALARM.exists():
        raise SystemExit(f"{ALARM} is missing. Set NETWORKS to a folder of bnlearn's networks.")
    yield ["Job", "expert", "pyAgrum", "Its fastest way", "BDeu: expert", "pyAgrum", "True arrows"]
    with TemporaryDirectory() as folder:
        table, network = Path(folder) / "alarm.csv", gum.loadBN(str(ALARM))
        gum.initRandom(2)
        generator = gum.BNDatabaseGenerator(network)
        generator.setRandomVarOrder()
        generator.drawSamples(ROWS)
        generator.toCSV(str(table))
        frame = pd.read_csv(table, dtype="category", keep_default_na=False).apply(lambda each: each.cat.codes)

        def score(found: gum.BayesNet) -> str:
            names = {node: found.variable(node).name() for node in found.nodes()}
            parents = {name: [names[each] for each in found.parents(node)] for node, name in names.items()}
            return f"{_bdeu(frame, parents):,.0f}"

        cores = gum.getNumberOfThreads()
        counting = {f"threads: {each}": partial(_their_tables, table, each) for each in sorted({1, cores})}
        searching = {
            f"{name}, threads: {each}": partial(_their_network, table, name, each)
            for name in _SEARCHES
            for each in sorted({1, cores})
        }
        for job, structure, runners, rounds in [
            ("Tables", ALARM, counting, 9),
            ("Arrows and tables", "hill_climbing", searching, 3),
        ]:
            ours = partial(expert.learn, table, kind="bayes_net", structure=structure, prior=1)
            (way, theirs), kb = _fastest(runners), ours().kb
            if runners is counting:
                _require_equal_tables(kb, theirs())
            own_score = _bdeu(frame, {node.name: list(node.parents) for node in nodes_of(kb)})
            seconds = race({"ours": ours, "theirs": theirs}, rounds)
            against = f"{shown(seconds['theirs'])} ({times(seconds['theirs'] / seconds['ours'])})"
            scores = f"{own_score:,.0f}", score(theirs()), score(network)
            yield [job, shown(seconds["ours"]), against, way, *scores]


JOBS = {"network_learning": network_learning}
