"""One random-walk Metropolis chain, which adapts its proposal in the warm-up and then keeps it fixed."""

import math
from collections.abc import Callable

import numpy as np

from expert.beliefs.distributions import Array
from expert.util.deadlines import check_deadline

_SWEEPS = 100
_WINDOWS = (0.05, 0.1, 0.15, 0.25, 0.45)
"""The shares of the warm-up after each of which the proposal's covariance is fitted again."""


class MetropolisChain:
    def __init__(
        self, log_density: Callable[[Array], float], start: Array, random: np.random.Generator
    ) -> None:
        self._log_density, self._random = log_density, random
        self._point, self._log_p = start, log_density(start)
        self._proposal_root = np.eye(len(start))
        """A square root of the proposal's covariance: it turns standard normal numbers into a step."""

    def scatter(self, spread: Array) -> None:
        """Moves to a random start. Only chains that start apart can show that they have not mixed."""
        for attempt in range(60):
            step = spread * 0.7**attempt * self._random.standard_normal(len(spread))
            if self._try(step, math.inf):
                return

    def tune(self, spread: Array, warm_up: int) -> None:
        size = len(spread)
        self._proposal_root = np.diag(self._widths(spread) / math.sqrt(size))
        for share in _WINDOWS:
            points = self._tune_length(max(int(share * warm_up), 10))
            # The old covariance counts as a few points, so that a window with few moves stays full rank.
            old, centred = self._proposal_root * math.sqrt(5 * size), points - points.mean(0)
            rows = np.vstack([old.T, centred * 2.38 / math.sqrt(size)])
            self._proposal_root = np.transpose(np.linalg.qr(rows, "r")) / math.sqrt(len(points) + 5 * size)
        self._tune_length(max(warm_up // 5, 10))

    def run(self, count: int) -> tuple[Array, Array]:
        """Returns the points as `[draw, dimension]`, and the log density of each."""
        points, log_ps = [], []
        for step, allowance in self._proposals(count):
            self._try(step, allowance)
            points.append(self._point)
            log_ps.append(self._log_p)
        return np.array(points), np.array(log_ps)

    def _widths(self, spread: Array) -> Array:
        """Returns a step size for each dimension, tuned one at a time since their scales may differ."""
        widths, axes = spread.copy(), np.eye(len(spread))
        for _ in range(_SWEEPS):
            for place, axis in enumerate(axes):
                step = axis * widths[place] * self._random.standard_normal()
                widths[place] *= math.exp(self._try(step, self._random.exponential()) - 0.44)
        return widths

    def _tune_length(self, count: int) -> Array:
        """Scales the proposal toward the best acceptance rate for a normal density. Returns the points."""
        wanted, length, points = 0.234 + 0.206 / len(self._point), 1.0, []
        for number, (step, allowance) in enumerate(self._proposals(count)):
            length *= math.exp((self._try(step * length, allowance) - wanted) / (number + 4) ** 0.6)
            points.append(self._point)
        self._proposal_root = self._proposal_root * length
        return np.array(points)

    def _proposals(self, count: int) -> "zip[tuple[Array, float]]":
        steps = self._random.standard_normal((count, len(self._point))) @ self._proposal_root.T
        return zip(steps, self._random.exponential(size=count).tolist(), strict=True)

    def _try(self, step: Array, allowance: float) -> bool:
        """Takes the step if the log density falls by less than the allowance."""
        check_deadline()
        point = self._point + step
        log_p = self._log_density(point)
        if is_taken := log_p > self._log_p - allowance:
            self._point, self._log_p = point, log_p
        return is_taken
