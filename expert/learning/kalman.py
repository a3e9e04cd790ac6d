"""Learns the noise of a local level or a local linear trend, by maximum likelihood."""

import math
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

from expert.beliefs import Evidence, Layout, Specification
from expert.beliefs.distributions import Array
from expert.beliefs.kalman import build
from expert.beliefs.temporal import Steps
from expert.beliefs.training_data.columns import Numbers
from expert.errors import ExpertError
from expert.learning import sequences
from expert.learning.dataset import Dataset
from expert.learning.draft import Draft
from expert.learning.settings import Progress, Settings
from expert.learning.writing import INDENT, format_array, format_names, model_name

Ratios = tuple[float, ...]
"""For each state, the logarithm of its process variance divided by the sensor's variance."""

_STATES = ["level", "slope"]
_DIFFUSE = 1e10
_LEAST, _GREATEST, _STRIDE, _FINEST = -32.0, 16.0, 4.0, 2.0**-15


def learn(dataset: Dataset, settings: Settings) -> Draft:
    name, column = sequences.target_of(dataset)
    if not isinstance(column, Numbers):
        raise ExpertError(f"a kalman model needs numbers, which {name} does not hold. Try --kind hmm.")
    size = 1 if settings.states is None else settings.states
    if size not in (1, 2):
        raise ExpertError(f"a kalman model is learned with 1 state (a level) or 2 (and a slope), not {size}")
    values = sequences.observations(name, column)
    series = sequences.split(dataset, values, settings.sequence)
    profile = _ProfileLikelihood(name, series, size)
    ratios = _pattern_search(cache(lambda ratios: profile.at(ratios)[0]), size, settings.progress)
    sensor, *process = profile.at(ratios)[1]
    start = np.mean([known[0] for each in series if len(known := each[~np.isnan(each)])])
    diffuse = 10.0 ** math.ceil(math.log10(1e4 * (np.nanvar(values) + sensor + sum(process))))
    matrices = _matrices(sensor, process, diffuse)
    lines = [
        f"states = {format_names(_STATES[:size])}",
        f"start = [{sequences.format_location(start, math.sqrt(sensor + process[0]))}{', 0' * (size - 1)}]",
        *(f"{option} = {format_array(matrix)}" for option, matrix in matrices.items()),
        f"given observations = {name}",
    ]
    model = model_name(dataset, "track")
    goals = ", ".join(f"{model}.{each}" for each in [*_STATES[:size], "observations[+1]"])
    return Draft(
        f"{sequences.series_attribute(dataset, name, column)}\n\ngoal {goals}\n\nmodel {model}: kalman\n"
        + "".join(f"{INDENT}{line}\n" for line in lines),
        [
            f"A local {'level' if size == 1 else 'linear trend'}, by maximum likelihood on "
            f"{sequences.extent(series)}.",
            f"A reading errs with a variance of {sensor:.6g}. At each step "
            + ", and ".join(
                f"the {state} moves with a variance of {noise:.6g}"
                for state, noise in zip(_STATES, process, strict=False)
            )
            + ".",
        ],
    )


def _matrices(sensor: float, process: list[float], diffuse: float) -> dict[str, Array]:
    size = len(process)
    return {
        "start_covariance": diffuse * np.eye(size),
        "transition": np.triu(np.ones((size, size))),
        "process_noise": np.diag(process),
        "observation": np.eye(1, size),
        "observation_noise": np.array([[sensor]]),
    }


class _ProfileLikelihood:
    """The diffuse likelihood as a function of the noise ratios, with the common scale profiled out."""

    def __init__(self, name: str, series: list[Array], size: int) -> None:
        # The first `size` readings of a series only fix its initial state, and say nothing of the noise.
        useful = [each for each in series if np.count_nonzero(~np.isnan(each)) > size]
        self._count = sum(np.count_nonzero(~np.isnan(each)) - size for each in useful)
        if self._count <= size:
            raise ExpertError(
                f"{name} has too few values in a sequence: it takes {2 * size + 1} to learn from"
            )
        centred = [_centred(each, size) for each in useful]
        self._unit = float(np.nanmax(abs(np.concatenate(centred))))
        if self._unit <= 1e-14 * np.nanmax(abs(np.concatenate(useful))):
            raise ExpertError(f"{name} keeps to a straight line, so it has no noise to learn")
        blocks = sequences.padded_blocks(centred)
        self._evidence = [[_as_evidence(each, factor) for each in blocks] for factor in (1 / self._unit, 0.0)]

    def at(self, ratios: Ratios) -> tuple[float, list[float]]:
        """Returns the log likelihood, up to a constant, and the best variances that have these ratios.

        Each ratio is the logarithm of a state's process variance over the sensor's variance. In the result,
        the sensor's variance comes first.
        """
        shares = np.exp([0.0, *ratios])
        shares /= shares.sum()
        # Scale the noise down, or the squared errors would be lost in the last digits of the likelihood.
        sensor, *process = (shares * (small := self._count**-2.0)).tolist()
        options = {name: each.tolist() for name, each in _matrices(sensor, process, _DIFFUSE * small).items()}
        size = len(process)
        model = build(Specification({**options, "states": [*_STATES[:size]], "start": [0.0] * size}))
        # A series of zeros has the same variances but no errors, so it gives the log-determinant term alone.
        whole, spread = (
            sum(float(model.prior(each.cases).observe(each).log_evidence.sum()) for each in blocks)
            for blocks in self._evidence
        )
        scale = 2 * (spread - whole) / self._count
        return spread - self._count / 2 * math.log(scale), (shares * small * scale * self._unit**2).tolist()


def _as_evidence(block: Steps, factor: float) -> Evidence:
    series = {"observations": factor * block.values[..., 0].T}
    return Evidence(len(block.lengths), Layout([]), series=series, lengths=block.lengths)


def _centred(values: Array, size: int) -> Array:
    """Subtracts a level or a line from the series, which keeps the likelihood and improves precision."""
    first, last = np.flatnonzero(~np.isnan(values))[[0, -1]]
    slope = (size - 1) * (values[last] - values[first]) / (last - first)
    centred: Array = values[first:] - values[first] - slope * np.arange(len(values) - first)
    return centred


def _pattern_search(objective: Callable[[Ratios], float], size: int, progress: Progress) -> Ratios:
    """Maximises the objective on a coarse grid, and then by ever shorter strides from the best point."""
    progress("Looking for the likeliest noise")
    here = max(
        product(np.arange(_LEAST + 2 * _STRIDE, _GREATEST - _STRIDE, _STRIDE).tolist(), repeat=size),
        key=objective,
    )
    stride = _STRIDE / 2
    while stride >= _FINEST:
        around = ([max(_LEAST, each - stride), each, min(_GREATEST, each + stride)] for each in here)
        best = max(product(*around), key=objective)
        if objective(best) > objective(here) + 1e-9:
            here = best
        else:
            stride /= 2
            progress(f"Refining the noise: {math.log(2 * stride / _STRIDE, _FINEST / _STRIDE):.0%}")
    return here
