"""Chooses the number that a fact holds, given the 15 digits that identify it.

The choice depends on those digits alone, so it is the same whatever else a database has seen.
"""

from typing import Any

import numpy as np

from expert.operators.base import Array
from expert.operators.double_double import DoubleDouble, parts_of
from expert.values import plain_number

_SHOWN_DIGITS, _SHORT_DIGITS, _RADICAND_DIGITS = 15, 11, 8
# Beyond this, 15 digits leave so few places that they are probably all meant, as in an amount of money.
_LARGEST_ROUNDED = 1e9
_MOST_EXACT_PLACES = 9
# How many digits a fraction must save. With fewer, too many decimals would look like one by chance.
_DIGITS_SAVED = 2


@np.errstate(all="ignore")
def is_short(shown: Any) -> Any:
    """Whether a number, or each of an array, has so few digits that a fact holds it as it is written."""
    return (_rounded(np.abs(shown), _SHORT_DIGITS) == np.abs(shown)) | (shown == 0)


@np.errstate(all="ignore")
def restore_digits(shown: Array) -> DoubleDouble:
    """Returns the numbers that facts hold, given their 15 digits. Each is still shown as its argument.

    A rounded simple fraction gets its other digits back, so 0.333333333333333 is 1/3. So does a square root,
    which is approximate. So is any other long number with more than nine places. The rest are as written.
    """
    sizes, held = np.abs(shown), np.array(parts_of(DoubleDouble.from_decimals(shown)))
    positions = np.flatnonzero(~is_short(sizes) & (sizes < _LARGEST_ROUNDED))
    if len(positions):
        sizes, signs = sizes[positions], np.sign(shown[positions])
        roots = np.sqrt(_rounded(sizes * sizes, _RADICAND_DIGITS))
        is_root = _is_shown_as(roots, sizes)
        is_long = _rounded(sizes, _SHOWN_DIGITS - 2) != sizes
        is_rounded = is_root | (is_long & (np.round(sizes, _MOST_EXACT_PLACES) != sizes))
        rough = DoubleDouble.approximate(shown[positions], signs * np.where(is_root, roots - sizes, 0.0))
        held[:, positions[is_rounded]] = parts_of(rough[is_rounded])
        denominators = _simple_denominators(sizes)
        numerators = np.rint(sizes * denominators)
        if (is_fraction := _is_shown_as(numerators / denominators, sizes)).any():
            fractions = DoubleDouble((signs * numerators)[is_fraction]) / denominators[is_fraction]
            held[:, positions[is_fraction]] = parts_of(fractions)
    return DoubleDouble(*held)


def _is_shown_as(guesses: Array, sizes: Array) -> np.ndarray:
    is_alike: np.ndarray = np.abs(guesses - sizes) < 1e-14 * sizes
    near = np.flatnonzero(is_alike)
    # Halfway between two decimals, the last bit of a quotient decides which of them shows it.
    close = np.nextafter(guesses[near], sizes[near]), guesses[near]
    shown = np.array([list(map(plain_number, each.tolist())) for each in close], float)
    is_alike[near] = (shown == sizes[near]).any(0)
    return is_alike


def _rounded(sizes: Array, digits: int) -> Array:
    """Returns the numbers rounded to so many significant digits."""
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(sizes)))
    rounded: Array = np.rint(sizes * scale) / scale
    return rounded


def _simple_denominators(sizes: Array) -> Array:
    """Returns the denominator of each number's last convergent that is clearly shorter than its decimal."""
    digits = _SHOWN_DIGITS - sum(
        _rounded(sizes, each) == sizes for each in range(_SHORT_DIGITS + 1, _SHOWN_DIGITS)
    )
    # The numerator is the size times the denominator, and the two share the digits.
    most = np.sqrt(10.0 ** (digits - _DIGITS_SAVED) / np.maximum(sizes, 1e-3))
    rest, older, denominator = sizes % 1, np.zeros_like(sizes), np.ones_like(sizes)
    best = denominator.copy()
    while np.count_nonzero(is_simple := denominator <= most):  # Denominators only grow, or become NaN.
        np.copyto(best, denominator, where=is_simple)
        whole = np.floor(inverse := 1 / rest)
        rest, older, denominator = inverse - whole, denominator, whole * denominator + older
    return best
