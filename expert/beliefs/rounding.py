"""Takes rounding errors out of what rules read from a model.

A batch and a single case may add up the same terms in another order. Rules compare to 14 digits, which hides
that, except where terms cancel or went through logarithms. It only matters for a number exactly at a rule's
limit, and limits are short decimals. So a number within rounding of one is moved onto it.
"""

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float64]

NOISE = 1e-13
"""The share of its terms by which rounding may have moved a result."""

NEGLIGIBLE = 1e-6
"""The share of its standard deviation under which a mean may be taken for rounding."""


def snapped(values: _Array, noise: _Array | float, places: int) -> _Array:
    """Moves each value that is within `noise` of a decimal of so many places onto it."""
    short = values.round(places)
    return np.where(np.abs(short - values) <= noise, short, values)


def snapped_probabilities(chances: _Array) -> _Array:
    """Snaps to 9 places, but never onto 0 or 1: the tolerance is on the odds, and allows for logarithms."""
    return snapped(chances, 40 * NOISE * chances * (1 - chances), 9)


def cancelling_sum(terms: _Array) -> _Array:
    """Returns the sum along the first axis, which is exactly 0 where the terms cancel."""
    total = terms.sum(0)
    return np.where(np.abs(total) < NOISE * np.abs(terms).sum(0), 0.0, total)


def snapped_means(means: _Array, sds: _Array, terms: _Array) -> _Array:
    """Returns 0 for each mean that is within rounding of it, where `terms` is the size of what it came from.

    That size may be in other units, or be an old outlier's. So the mean must be negligible beside its sd too.
    """
    return np.where(np.abs(means) < np.minimum(NOISE * terms, NEGLIGIBLE * sds), 0.0, means)
