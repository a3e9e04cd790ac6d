"""The tails and quantiles of Beta distributions.

A point x is passed as log(x) and log(1 - x), which keeps it accurate near both 0 and 1.
"""

import math

from expert.beliefs.distributions import Array
from expert.beliefs.gamma import HALF_LOG_TWO_PI, LEAST_FOR_SERIES, log_gamma, stirling_series
from expert.util.intrinsics import exp, log


def beta_tails(a: Array, b: Array, limits: Array, found: Array) -> None:
    """Fills `found[0]` with the probability under each limit, and `found[1]` with that over it."""
    for case in range(len(a)):
        x = float(limits[case])
        if 0 < x < 1:
            under, over, _ = _log_tails(float(a[case]), float(b[case]), log(x), math.log1p(-x))
            found[0, case], found[1, case] = exp(under), exp(over)
        else:
            found[0, case], found[1, case] = x >= 1, x <= 0


def beta_quantiles(a: Array, b: Array, shares: Array, found: Array) -> None:
    for case in range(len(a)):
        share = float(shares[case])
        if not 0 < share < 1:
            odds = math.inf if share >= 1 else -math.inf
        elif share <= 0.5:
            odds = _log_odds_at(float(a[case]), float(b[case]), log(share))
        else:
            odds = -_log_odds_at(float(b[case]), float(a[case]), math.log1p(-share))
        found[case] = exp(_log_sigmoid(odds))


def _log_odds_at(a: float, b: float, log_share: float) -> float:
    """Solves for a quantile by Newton's method, which converges as the log tail is concave in log odds."""
    width = min(1.0, math.sqrt(1 / a + 1 / b))
    odds = log(a / b) - width
    for _ in range(200):
        under, _, log_run = _log_tails(a, b, _log_sigmoid(odds), _log_sigmoid(-odds))
        step = (log_share - under) * exp(log_run)
        odds += step
        if abs(step) < 1e-8 * width + 1e-14 * abs(odds):
            break
    return odds


def _log_sigmoid(log_odds: float) -> float:
    return min(log_odds, 0.0) - math.log1p(exp(-abs(log_odds)))


def _log_tails(a: float, b: float, log_x: float, log_y: float) -> tuple[float, float, float]:
    """Returns the logs of both tails, and of the lower tail over the density of the log odds."""
    x, y, size = exp(log_x), exp(log_y), a + b
    shortfall = a * y - b * x
    # Stirling's formula is taken out of each gamma function, since at 1e9 their logarithms cancel badly.
    height = (
        0.5 * log(a * b / size)
        - HALF_LOG_TWO_PI
        + (_stirling_error(size) - _stirling_error(a) - _stirling_error(b))
        - _deviance(a, -shortfall, log_x + log(size / a))
        - _deviance(b, shortfall, log_y + log(size / b))
    )
    if shortfall > x - y:
        log_run = -log(_continued_fraction(a, b, x, shortfall))
        return height + log_run, _log_complement(height + log_run), log_run
    over = height - log(_continued_fraction(b, a, y, -shortfall))
    under = _log_complement(over)
    return under, over, under - height


def _log_complement(log_p: float) -> float:
    return log(-math.expm1(log_p))


def _deviance(count: float, excess: float, log_ratio: float) -> float:
    """Returns excess - count * log(1 + excess / count). `log_ratio` is that log, accurate far from 0."""
    return excess - count * (math.log1p(excess / count) if abs(excess) < count / 2 else log_ratio)


def _stirling_error(z: float) -> float:
    if z < LEAST_FOR_SERIES:
        return log_gamma(z) - (z - 0.5) * log(z) + z - HALF_LOG_TWO_PI
    return stirling_series(z)


def _continued_fraction(a: float, b: float, x: float, shortfall: float) -> float:
    """Evaluates the lower tail's continued fraction (DiDonato and Morris, 1992) by Lentz's method."""
    value = a * (shortfall + 1) / (a + 1)
    ratio, inverse, change, m = value, 0.0, 0.0, 0.0
    while abs(change - 1) > 2e-15:
        m += 1
        odd = a + (2 * m - 1)
        shared = m * (b - m) * x / odd
        numerator = (a + (m - 1)) * (a + b + (m - 1)) * x * shared / odd
        denominator = m + shared + (a + m) * (shortfall + 1 + m * (2 - x)) / (odd + 2)
        inverse = 1 / (denominator + numerator * inverse)
        ratio = denominator + numerator / ratio
        change = ratio * inverse
        value *= change
    return value
