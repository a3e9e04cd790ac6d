"""A kind of model that draws Metropolis samples from a log density written in Python."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.interface import At, Evidence, Variable
from expert.beliefs.monte_carlo.sampling import LEAST_DRAWS, Samples, metropolis
from expert.beliefs.options import known_options, refuse_file
from expert.beliefs.specification import Kind, ModelError, Specification
from expert.errors import ExpertError
from expert.util.caching import cached_property

Given = tuple[float | None, ...]
Sampler = Callable[[Given, Given, float], Samples]
"""Samples a posterior from all the given numbers, the certain ones alone, and the others' strength."""

_CASES_KEPT = 32


def density_kind(
    log_density: Callable[..., float], start: Mapping[str, float], given: Sequence[str] = (), **settings: Any
) -> Kind:
    """Returns a kind of model whose variables are the unknowns in `start` and the numbers in `given`.

    The density takes them all by name, with `None` for a given number that is not known. The settings are
    those of `metropolis`, and a model's options `draws`, `chains` and `seed` replace them.

    >>> list(density_kind(lambda x: -x * x / 2, start={"x": 0.0})(Specification()).variables)
    ['x']
    """
    unknowns, origin = list(start), list(start.values())
    if isinstance(given, str) or not unknowns or len({*unknowns, *given}) < len(unknowns) + len(given):
        raise ExpertError("start names one unknown or more, and given is a list of other names")

    def build(specification: Specification) -> DensityModel:
        own = settings | _settings(specification)

        def sample(numbers: Given, certain: Given, strength: float) -> Samples:
            known, surely = (dict(zip(given, each, strict=True)) for each in (numbers, certain))

            def log_density_at(point: Array) -> float:
                values = dict(zip(unknowns, point.tolist(), strict=True))
                found = log_density(**values, **known)
                if strength == 1:
                    return found
                return strength * found + (1 - strength) * log_density(**values, **surely)

            return metropolis(log_density_at, origin, **own)

        return DensityModel(unknowns, given, sample)

    return build


def _settings(specification: Specification) -> dict[str, int]:
    refuse_file(specification, "this kind of model")
    least, found = {"draws": LEAST_DRAWS, "chains": 2, "seed": 0}, {}
    for name, value in known_options(specification, least).items():
        if not (isinstance(value, float) and value.is_integer() and value >= least[name]):
            raise ModelError(f"{name} is a whole number, {least[name]} or more", "Correct it.", name)
        found[name] = int(value)
    return found


class DensityModel:
    def __init__(self, unknowns: Sequence[str], given: Sequence[str], sample: Sampler) -> None:
        self.unknowns, self.given = list(unknowns), list(given)
        # A session works its case out again at each answer.
        self.sample = lru_cache(_CASES_KEPT)(sample)
        variables = [
            *(Variable(name, is_input=False, takes_evidence=False) for name in unknowns),
            *(Variable(name, is_readable=False) for name in given),
        ]
        self.variables = {variable.name: variable for variable in variables}

    def prior(self, cases: int) -> DensityBelief:
        shape = len(self.given), cases
        return DensityBelief(self, np.full(shape, np.nan), np.ones(shape))


@dataclass(frozen=True)
class DensityBelief:
    model: DensityModel
    numbers: Array
    """The given numbers as `[given, case]`, with NaN if unknown. `strengths` has the same shape."""
    strengths: Array

    is_exact = False
    is_surely_possible = True

    @property
    def log_evidence(self) -> Array:
        """NaN where there is evidence, since Metropolis sampling does not tell how probable it is."""
        return np.where(np.isnan(self.numbers).all(0), 0.0, np.nan)

    def remark_on(self, cases: slice) -> str:
        worst = min(self.samples[cases], key=lambda each: (each.has_mixed, np.min(each.effective_size)))
        return f"comes from Metropolis samples: {worst.verdict}"

    @property
    def effective_samples(self) -> Array:
        return np.array([np.min(each.effective_size) for each in self.samples])

    @property
    def has_mixed(self) -> bool:
        return all(each.has_mixed for each in self.samples)

    def observe(self, evidence: Evidence) -> DensityBelief:
        if not evidence.numbers:
            return self
        given, ones = evidence.stacked(self.model.given), np.ones(evidence.cases)
        strengths = [evidence.strengths.get(name, ones) for name in self.model.given]
        return replace(
            self,
            numbers=np.where(np.isnan(given), self.numbers, given),
            strengths=np.where(np.isnan(given), self.strengths, strengths),
        )

    def marginal(self, name: str, at: At | None = None) -> EmpiricalDistribution:
        return EmpiricalDistribution(self.samples, self.model.unknowns.index(name))

    @cached_property
    def samples(self) -> list[Samples]:
        """Each case's samples. All have one seed, so a case's answer does not depend on its neighbours."""
        certain = np.where(self.strengths < 1, np.nan, self.numbers)
        strengths = self.strengths.min(0, initial=1).tolist()
        keys = list(zip(_by_case(self.numbers), _by_case(certain), strengths, strict=True))
        found = {key: self.model.sample(*key) for key in dict.fromkeys(keys)}
        return [found[key] for key in keys]


def _by_case(numbers: Array) -> list[Given]:
    return [tuple(None if math.isnan(each) else each for each in case) for case in numbers.T.tolist()]


@dataclass(frozen=True, slots=True)
class EmpiricalDistribution:
    """The distribution of one unknown among each case's samples."""

    samples: list[Samples]
    place: int

    @property
    def mean(self) -> Array:
        return np.array([each.mean() for each in self._draws])

    @property
    def sd(self) -> Array:
        return np.array([each.std() for each in self._draws])

    @property
    def mode(self) -> Array:
        return np.array([each.mode[self.place] for each in self.samples])

    def quantile(self, share: float) -> Array:
        return np.array([np.quantile(each, share) for each in self._draws])

    def below(self, limit: Array, inclusive: bool) -> Array:
        return self._share(np.less_equal if inclusive else np.less, limit)

    def above(self, limit: Array, inclusive: bool) -> Array:
        return self._share(np.greater_equal if inclusive else np.greater, limit)

    @property
    def _draws(self) -> list[Array]:
        return [each.draws[..., self.place] for each in self.samples]

    def _share(self, compare: np.ufunc, limit: Array) -> Array:
        limits = np.broadcast_to(limit, len(self.samples))
        return np.array([compare(*pair).mean() for pair in zip(self._draws, limits, strict=True)])
