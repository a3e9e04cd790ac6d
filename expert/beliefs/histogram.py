"""The distribution of a number of which a model knows only the bin."""

from dataclasses import dataclass

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.rounding import cancelling_sum


@dataclass(frozen=True, slots=True)
class Histogram:
    """A density that is uniform within each bin, except in the cases where the value is known."""

    edges: Array
    probabilities: Array
    """`[bin, case]`."""
    known: Array
    """`[case]`: the observed value, or NaN."""

    @property
    def mean(self) -> Array:
        mean = cancelling_sum(self._middles[:, None] * self.probabilities)
        return np.where(np.isnan(self.known), mean, self.known)

    @property
    def sd(self) -> Array:
        squares = (self._middles[:, None] - self.mean) ** 2 + np.diff(self.edges)[:, None] ** 2 / 12
        return np.where(np.isnan(self.known), np.sqrt((squares * self.probabilities).sum(0)), 0.0)

    def below(self, limit: Array, inclusive: bool) -> Array:
        holds = self.known <= limit if inclusive else self.known < limit
        return self._share(limit - self.edges[:-1, None], holds)

    def above(self, limit: Array, inclusive: bool) -> Array:
        holds = self.known >= limit if inclusive else self.known > limit
        return self._share(self.edges[1:, None] - limit, holds)

    @property
    def _middles(self) -> Array:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def _share(self, reach: Array, holds: object) -> Array:
        widths = np.diff(self.edges)[:, None]
        share = (reach.clip(0, widths) / widths * self.probabilities).sum(0)
        return np.where(np.isnan(self.known), share, np.asarray(holds))
