"""Reconciles the counts of a rate's outcomes with their total, when only some are known."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array
from expert.errors import RuleError

LARGEST = 1e12
_ROUNDING = 1e-6

Flags = NDArray[np.bool_]


class OutcomeCounts(NamedTuple):
    counts: Array
    """`[outcome, case]`."""
    rest: Array
    """`[case]`: how many items are known only to have one of the uncounted outcomes."""
    uncounted: Flags
    """`[outcome, case]`: whether the outcome's count was not given."""
    violations: dict[str, Flags]
    """Maps each reason why counts are impossible to a mask of its cases, whose counts are set to 0."""


def no_counts(outcomes: int, cases: int) -> OutcomeCounts:
    return OutcomeCounts(np.zeros((outcomes, cases)), np.zeros(cases), np.ones((outcomes, cases), bool), {})


def read_counts(numbers: Array) -> OutcomeCounts:
    """Reads `[outcome, case]` with a last row of totals, and NaN for what is not known."""
    if np.count_nonzero(numbers > LARGEST):
        raise RuleError(f"a rate model takes counts up to {LARGEST:,.0f}, not {np.nanmax(numbers):g}")
    whole = np.rint(numbers.clip(-LARGEST))
    uncounted, total = np.isnan(whole[:-1]), whole[-1]
    counts, missing = np.where(uncounted, 0.0, whole[:-1]), uncounted.sum(0)
    rest = total - counts.sum(0)
    checks = {
        "a count cannot be negative": (whole < 0).any(0),
        "a count is a whole number": (np.abs(numbers - whole) > _ROUNDING).any(0),
        "the counts come to more than the total": rest < 0,
        "the counts come to less than the total": (rest > 0) & (missing == 0),
    }
    violations = {reason: cases for reason, cases in checks.items() if np.count_nonzero(cases)}
    # Three defects say nothing of a rate until it is known out of how many. Nor does a total alone.
    is_used = np.where(np.isnan(total), missing == 0, missing < len(counts))
    for cases in violations.values():
        is_used &= ~cases
    rest = np.where(is_used & (missing > 0), rest, 0.0)
    counts = counts * is_used + uncounted * rest * (missing == 1)
    return OutcomeCounts(counts, rest * (missing > 1), uncounted, violations)
