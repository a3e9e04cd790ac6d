"""Chooses the number that a fact holds, given the 15 digits that identify it.

The choice depends on those digits alone, so it is the same whatever else a database has seen.
"""

import numpy as np

from expert.operators.base import Array
from expert.values import plain_number

_SHOWN_DIGITS, _SHORT_DIGITS, _RADICAND_DIGITS = 15, 11, 8
# Beyond this, 15 digits leave so few places that they are probably all meant, as in an amount of money.
_LARGEST_ROUNDED = 1e9
# How many digits a fraction must save. With fewer, too many decimals would look like one by chance.
_DIGITS_SAVED = 2


@np.errstate(all="ignore")
def restore_digits(shown: Array) -> Array:
    """Gives a rounded fraction or square root its other digits back, and leaves any other number as it is.

    So 0.333333333333333 is held as 1/3. Each result is still shown as its argument.
    """
    sizes = np.abs(shown)
    positions = np.flatnonzero((_rounded(sizes, _SHORT_DIGITS) != sizes) & (sizes < _LARGEST_ROUNDED))
    if not len(positions):
        return shown
    sizes = sizes[positions]
    held = sizes.copy()
    for guesses in (_simple_fractions(sizes), np.sqrt(_rounded(sizes * sizes, _RADICAND_DIGITS))):
        near = np.flatnonzero(np.abs(guesses - sizes) < 1e-14 * sizes)
        # Halfway between two decimals, the last bit of a quotient decides which of them shows it.
        for close in (np.nextafter(guesses[near], sizes[near]), guesses[near]) if len(near) else ():
            is_alike = np.array(list(map(plain_number, close.tolist())), float) == sizes[near]
            held[near[is_alike]] = close[is_alike]
    numbers = shown.copy()
    numbers[positions] = np.copysign(held, shown[positions])
    return numbers


def _rounded(sizes: Array, digits: int) -> Array:
    """Returns the numbers rounded to so many significant digits."""
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(sizes)))
    rounded: Array = np.rint(sizes * scale) / scale
    return rounded


def _simple_fractions(sizes: Array) -> Array:
    """Returns the last convergent of each continued fraction that is clearly shorter than its decimal."""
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
    fractions: Array = np.rint(sizes * best) / best
    return fractions
