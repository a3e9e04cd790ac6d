"""The rate of an outcome with no count: the uncounted outcomes' total rate, times its share of that."""

from collections.abc import Callable

import numpy as np

from expert.beliefs.distributions import Array, quantile_by_bisection
from expert.beliefs.rate.beta import Beta, quantiles_of, tails_of
from expert.beliefs.rate.counts import Flags

# Tanh-sinh quadrature over 0..1, which does not mind a kink at either end.
_STEPS = np.linspace(-3, 3, 49)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_WEIGHTS = np.cosh(_STEPS) / np.cosh(np.pi / 2 * np.sinh(_STEPS)) ** 2
_WEIGHTS /= _WEIGHTS.sum()


class BetaProduct(Beta):
    """Beta(a, b) times Beta(c, d) in the cases that are `pooled`, and the `plain` Beta in the others."""

    @np.errstate(all="ignore")
    def __init__(
        self, plain: Array, pooled: Flags, factors: Array, find_mode: Callable[[], Array], kernel_mode: str
    ) -> None:
        a, b, c, d = factors
        first, second = b / a / (a + b + 1), d / c / (c + d + 1)  # Variances over squared means.
        odds_against = b / a + d / c + b * d / (a * c)
        size = (odds_against / (first + second + first * second) - 1) / (1 + odds_against)
        # This Beta has the product's mean and variance, though not its tails.
        like_a, like_b = np.where(pooled, (size, size * odds_against), plain)
        super().__init__(like_a, like_b, find_mode, kernel_mode)
        self._pooled = pooled
        self._narrow_first = np.where(first < second, factors, (c, d, a, b))[:, pooled, None]

    def quantile(self, share: float) -> Array:
        found = super().quantile(share)
        return np.where(self._pooled, quantile_by_bisection(self, share), found) if 0 < share < 1 else found

    @np.errstate(divide="ignore", over="ignore", invalid="ignore")
    def _work_out_tails(self, limits: Array) -> Array:
        """Returns the product's tails, by integrating the wider Beta's tails over the narrower Beta."""
        found, mode = super()._work_out_tails(limits), self._kernel_mode
        (a, b, c, d), own = self._narrow_first, limits[self._pooled, None]
        under, over = tails_of(a, b, own, mode)
        values = quantiles_of(a, b, under + over * _NODES, mode)
        tails = over * tails_of(c, d, np.where(own > 0, own / values, 0), mode) * _WEIGHTS
        tails = tails.sum(-1)
        tails[0] += under[:, 0]
        found[:, self._pooled] = tails / tails.sum(0)
        return found
