"""Samples of a log density, and the means of functions of samples."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from expert.beliefs.distributions import Array
from expert.beliefs.monte_carlo import mixing
from expert.beliefs.monte_carlo.chain import MetropolisChain
from expert.errors import ExpertError
from expert.util.caching import cached_property

_MOST_R_HAT, _LEAST_EFFECTIVE = 1.01, 400
LEAST_DRAWS, _MOST_NUMBERS = 100, 100_000_000
_FARTHEST = 1e100


class Expectation(NamedTuple):
    mean: float
    error: float
    """The standard error of the mean."""


@dataclass(frozen=True, eq=False)
class Samples:
    """What `metropolis` returns. Each summary is a number if the start was one, or else an array."""

    draws: Array
    """`[chain, draw]` or `[chain, draw, dimension]`."""
    mode: Any
    """The draw with the greatest density."""

    @property
    def mean(self) -> Any:
        return self.draws.mean((0, 1))

    @property
    def sd(self) -> Any:
        return self.draws.std((0, 1))

    @property
    def error(self) -> Any:
        """The standard error of the mean."""
        return self.sd / np.sqrt(self.effective_size)

    @cached_property
    def effective_size(self) -> Any:
        return self._each(mixing.effective_size)

    @cached_property
    def r_hat(self) -> Any:
        return self._each(mixing.r_hat)

    @property
    def has_mixed(self) -> bool:
        return bool(np.max(self.r_hat) <= _MOST_R_HAT and np.min(self.effective_size) >= _LEAST_EFFECTIVE)

    @property
    def verdict(self) -> str:
        figures = f"effective sample size {np.min(self.effective_size):,.0f}, R-hat {np.max(self.r_hat):.3f}"
        if self.has_mixed:
            return f"the chains have mixed ({figures})"
        return f"the chains have not mixed ({figures}), so the estimates and their errors cannot be trusted"

    def quantile(self, share: float) -> Any:
        return np.quantile(self.draws, share, (0, 1))

    def expectation(self, function: Callable[[Any], float]) -> Expectation:
        """Returns the mean of a function of one point. Its error allows for autocorrelation."""
        values = _finite([[function(point) for point in chain] for chain in self.draws], self.draws.shape[:2])
        is_level = values.min() == values.max()
        return _expected(values, np.min(self.effective_size) if is_level else mixing.effective_size(values))

    def _each(self, measure: Callable[[Array], float]) -> Any:
        if self.draws.ndim == 2:
            return measure(self.draws)
        return np.array([measure(each) for each in np.moveaxis(self.draws, 2, 0)])


def metropolis(
    log_density: Callable[[Any], float],
    start: ArrayLike,
    *,
    draws: int = 5000,
    chains: int = 4,
    warm_up: int | None = None,
    spread: ArrayLike | None = None,
    seed: int = 0,
) -> Samples:
    """Samples a density that is known up to a factor, and is `-inf` where a point is impossible.

    `log_density` takes a number if `start` is one, else an array. Each chain starts about `spread` away,
    tunes its steps during `warm_up`, and then keeps `draws` points.

    >>> round(metropolis(lambda x: -((x - 3) ** 2) / 2, start=0.0).mean)
    3
    """
    origin = np.array(start, float)
    if origin.ndim > 1 or not origin.size or not np.isfinite(origin).all():
        raise ExpertError("start is a finite number, or a list of them")
    is_number, origin = not origin.ndim, np.atleast_1d(origin)
    widths = np.maximum(np.abs(origin), 1) if spread is None else np.array(spread, float)
    if widths.shape not in ((), origin.shape) or not ((widths > 0) & np.isfinite(widths)).all():
        raise ExpertError("spread is a number above 0, or one for each dimension")
    widths = np.full(origin.shape, widths)
    warm_up = 1000 * len(origin) if warm_up is None else warm_up
    _check_count("chains", chains, 2, _MOST_NUMBERS // LEAST_DRAWS)
    _check_count("draws", draws, LEAST_DRAWS, _MOST_NUMBERS // chains // len(origin))
    _check_count("warm_up", warm_up, LEAST_DRAWS, _MOST_NUMBERS // len(origin))

    def log_density_at(point: Array) -> float:
        found = float(log_density(point.item() if is_number else point.copy()))
        if not found < math.inf:
            hint = "Return -math.inf where a point is impossible."
            raise ExpertError(f"the log density is {found} at {point.tolist()}. {hint}")
        return found

    if log_density_at(origin) == -math.inf:
        raise ExpertError(f"the density is 0 at the start, {origin.tolist()}. Start where it is possible.")
    runs = []
    for random in np.random.default_rng(seed).spawn(chains):
        chain = MetropolisChain(log_density_at, origin, random)
        chain.scatter(widths)
        chain.tune(widths, warm_up)
        runs.append(chain.run(draws))
    points, log_ps = (np.array(each) for each in zip(*runs, strict=True))
    if not (np.abs(points) < _FARTHEST).all():
        raise ExpertError("the chains ran off without end. The density must have a finite integral.")
    points = points[..., 0] if is_number else points
    points.flags.writeable = False
    return Samples(points, points[divmod(int(log_ps.argmax()), draws)])


def expectation(
    function: Callable[[Any], ArrayLike],
    draw: Callable[[np.random.Generator, int], Any],
    *,
    draws: int = 100_000,
    seed: int = 0,
) -> Expectation:
    """Returns the Monte Carlo mean of `function` over the independent points of `draw(random, count)`.

    >>> round(expectation(np.square, lambda random, count: random.normal(size=count)).mean, 1)
    1.0
    """
    _check_count("draws", draws, 2, _MOST_NUMBERS)
    values = _finite(function(draw(np.random.default_rng(seed), draws)), (draws,))
    return _expected(values, draws)


def _expected(values: Array, effective: float) -> Expectation:
    """Returns the mean and its standard error. If all draws are equal, it allows for one that differs."""
    mean = float(values.mean())
    if values.min() == values.max():
        return Expectation(mean, (abs(mean) or 1.0) / float(effective))
    return Expectation(mean, float(values.std(ddof=1)) / math.sqrt(effective))


def _check_count(name: str, count: object, least: int, most: int) -> None:
    if not (isinstance(count, int | np.integer) and least <= count <= most):
        raise ExpertError(f"{name} is a whole number from {least} to {most:,}, not {count!r}")


def _finite(values: ArrayLike, shape: tuple[int, ...]) -> Array:
    found = np.asarray(values, float)
    if found.shape != shape:
        raise ExpertError(
            f"the function must give one number for each draw: shape {shape}, not {found.shape}"
        )
    if not np.isfinite(found).all():
        raise ExpertError(f"the function gave {found[~np.isfinite(found)][0]} for a draw, so it has no mean")
    return found
