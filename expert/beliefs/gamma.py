"""The logarithm of the gamma function for kernels, since Python's and the C library's differ."""

import math

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
LEAST_FOR_SERIES = 15


def stirling_series(z: float) -> float:
    """Returns what Stirling's formula leaves out of `log_gamma`, for z from `LEAST_FOR_SERIES` up."""
    w = 1 / (z * z)
    return (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / z


def log_gamma(z: float) -> float:
    """Returns log Γ(z) for z above 0. A small z is raised by the recurrence Γ(z + 1) = z Γ(z)."""
    product = 1.0
    while z < LEAST_FOR_SERIES:
        product, z = product * z, z + 1
    raised = (z - 0.5) * math.log(z) - z + HALF_LOG_TWO_PI + stirling_series(z)
    return raised if product == 1 else raised - math.log(product)
