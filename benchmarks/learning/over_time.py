"""Baum-Welch beside hmmlearn."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from benchmarks.timing import race, shown, times
from expert.beliefs.hmm.inference import Hmm
from expert.learning.baum_welch import BaumWelch
from expert.learning.sequences import padded_blocks
from expert.util.kernels import kernel_mode

STEPS, SYMBOLS, ITERATIONS = 100_000, 8, 10


def _chain(size: int, is_normal: bool, random: np.random.Generator) -> Hmm:
    transition = (np.eye(size) + random.dirichlet(np.ones(size), size)) / 2
    normal = np.arange(size) + random.normal(0, 0.3, size), random.uniform(0.6, 1, size)
    emission = normal if is_normal else random.dirichlet(np.ones(SYMBOLS), size)
    return Hmm(random.dirichlet(np.ones(size)), transition, emission, kernel_mode())


def _ours(chain: Hmm, values: np.ndarray) -> np.ndarray:
    is_normal, series = isinstance(chain.emission, tuple), padded_blocks([values.astype(float)])
    trainer = BaumWelch(series, None if is_normal else SYMBOLS)
    for _ in range(ITERATIONS):
        chain = trainer.estimate(chain, chain.expected_counts(series))
    return np.concatenate([chain.start, chain.transition, chain.emission], None)


def _peer(chain: Hmm, values: np.ndarray, implementation: str) -> np.ndarray:
    settings = {"n_iter": ITERATIONS, "tol": -np.inf, "init_params": "", "implementation": implementation}
    if is_normal := isinstance(chain.emission, tuple):
        peer = GaussianHMM(len(chain.start), covars_prior=0, **settings)
        peer.means_, peer.covars_ = chain.emission[0][:, None], chain.emission[1][:, None] ** 2
    else:
        peer = CategoricalHMM(len(chain.start), **settings)
        peer.emissionprob_ = chain.emission
    peer.startprob_, peer.transmat_ = chain.start, chain.transition
    peer.fit(values[:, None])
    emission = [peer.means_, np.sqrt(peer.covars_)] if is_normal else [peer.emissionprob_]
    return np.concatenate([peer.startprob_, peer.transmat_, *emission], None)


def baum_welch() -> Iterator[list[str]]:
    """Ten iterations of Baum-Welch on 100,000 steps, from the same start"""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    yield ["Work", "expert", "hmmlearn", "Its fastest setting"]
    for is_normal in (False, True):
        for size in (2, 4, 16):
            random = np.random.default_rng(size)
            values = _chain(size, is_normal, random).sample(STEPS, random)[1]
            start = _chain(size, is_normal, random)
            trial = race({way: partial(_peer, start, values[:10_000], way) for way in ("scaling", "log")}, 1)
            way = min(trial, key=trial.__getitem__)
            jobs = {"ours": partial(_ours, start, values), "peer": partial(_peer, start, values, way)}
            if not np.allclose(jobs["ours"](), jobs["peer"](), rtol=0, atol=1e-7):
                raise SystemExit(f"with {size} states, the parameters differ from hmmlearn's")
            seconds = race(jobs, 3)
            yield [
                f"{size} states, {'normal' if is_normal else f'{SYMBOLS} symbols'}",
                shown(seconds["ours"]),
                f"{shown(seconds['peer'])} ({times(seconds['peer'] / seconds['ours'])})",
                way,
            ]


JOBS = {"baum_welch": baum_welch}
