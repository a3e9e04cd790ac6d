"""A quicker step and smoother in covariance form, for series whose gaps keep the filter from settling.

Both subtract variances, so both give up as soon as a difference is a small share of its terms. Roots are held
transposed, with padded rows. The matrices share one array, which shows the compiler that they do not overlap.
"""

from typing import Any

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.kalman.matrices import copy, dot, multiply, pack, padded, unpack
from expert.beliefs.temporal import Counts

# A variance that cancels to this share of its terms has lost four digits.
LEAST_SHARE = 1e-4
_UNDERFLOW = 1e-280
OLD_ROOT, MOVE, NOISE, UPPER, _MOVED, _SQUARE, MATRICES = range(7)


def is_accurate(variance: float, terms: float) -> bool:
    return variance > LEAST_SHARE * terms + _UNDERFLOW


def _cholesky(upper: Array, square: Array, terms: Array, inverse_sds: Array, size: int) -> bool:
    """Sets `upper` to the Cholesky factor of `square`, which it spoils. Returns whether that was accurate.

    Rows whose `terms` are negative are left out. `inverse_sds` gets the inverses of the diagonal.
    """
    for i in range(size):
        variance, weight = square[i, i], 0.0
        if not terms[i] < 0:
            if not is_accurate(variance, terms[i]):
                return False
            inverse = 1 / variance
            weight = np.sqrt(variance) * inverse
            for other in range(i + 1, size):
                share = square[i, other] * inverse
                for k in range(padded(size)):
                    square[other, k] -= share * square[i, k]
        inverse_sds[i] = weight
        for k in range(padded(size)):
            upper[i, k] = square[i, k] * weight if k >= i else 0.0
    return True


def add_up_terms(terms: Array, matrices: Array, is_read: Any, size: int, sensors: int) -> None:
    """Sets `terms` to the sum of the uncancelled terms of each output's variance, or -1 for a gap."""
    root, move = matrices[OLD_ROOT], matrices[MOVE]
    for k in range(size + sensors):
        terms[k] = matrices[NOISE, k, k]
    for i in range(size):
        variance = dot(root[:, i], root[:, i], size)
        for k in range(size + sensors):
            terms[k] += variance * move[i, k] * move[i, k]
    for sensor in range(sensors):
        if not is_read[sensor]:
            terms[sensor] = -1.0


def next_triangle(matrices: Array, terms: Array, inverse_sds: Array, size: int, sensors: int) -> bool:
    """Computes a filter step's triangle (see `kernels`) and the next root. Returns False if inaccurate.

    It is the Cholesky factor of the outputs' covariance: move @ covariance @ move.T + noise.
    """
    both, root, upper = size + sensors, matrices[OLD_ROOT], matrices[UPPER]
    moved, square = matrices[_MOVED], matrices[_SQUARE]
    multiply(moved, root, matrices[MOVE], size, size, both)
    multiply(square, moved.T, moved, both, size, both)
    for i in range(both):
        for k in range(both):
            square[i, k] += matrices[NOISE, i, k]
    if not _cholesky(upper, square, terms, inverse_sds, both):
        return False
    copy(root, upper, size, size, sensors, sensors)
    return True


def bryson_frazier_smoother(
    state_shape: tuple[int, ...],
    sensor_shape: tuple[int, ...],
    output_maps: Array,
    lengths: Counts,
    heads: Counts,
    is_accurate_case: Any,
    means: Array,
    roots: Array,
    gains: Array,
    variances: Array,
    gradients: Array,
    information_matrices: Array,
) -> None:
    """Smooths the `means` and `roots` of `kalman_filter` in place, but for the first `heads[case]` steps.

    This is the modified Bryson-Frazier smoother (Bierman, 1977). It carries the gradient g and the
    information matrix J of the later readings' log likelihood: mean += P @ g, and P -= P @ J @ P.

    It takes the cases with `is_accurate_case` set, and clears that where it would be inaccurate.
    `gradients[case, state]` and `information_matrices[case, state, state]` get g and J at the head's last
    step, and `variances[state, step]` is for the first case.
    """
    size, sensors = len(state_shape), len(sensor_shape)
    both, width = size + sensors, padded(size)
    work = np.zeros((6, both, width))
    information, half, square, root, white, carry = work[0], work[1], work[2], work[3], work[4], work[5]
    gradient, column, ones, inverse_sds = np.empty(size), np.empty(both), np.ones(size), np.empty(size)
    for case in range(len(lengths)):
        for i in range(size):
            gradient[i] = 0.0
            for k in range(size):
                information[i, k] = 0.0
        for step in range(lengths[case] - 1 if is_accurate_case[case] else -1, max(heads[case], 0) - 1, -1):
            unpack(root, roots[case, step], size)
            for i in range(size):
                column[i] = dot(root[i], gradient, size)
            for k in range(size):
                means[case, step, k] += dot(root[:, k], column, size)
            multiply(half, root, information, size, size, size)
            for i in range(size):
                for k in range(size):
                    white[i, k] = -root[k, i]
            multiply(square, half, white, size, size, size)
            for i in range(size):
                square[i, i] += 1.0
            if not _cholesky(white, square, ones, inverse_sds, size):
                is_accurate_case[case] = False
                break
            multiply(square, white, root, size, size, size)
            pack(roots[case, step], square, size)
            if case == 0:
                for k in range(size):
                    variances[k, step] = dot(square[:, k], square[:, k], size)

            # How the innovations and the new mean depend on the old mean.
            copy(carry, output_maps[1], sensors, size)
            for sensor in range(sensors):
                weight = gains[case, step, sensor, sensor]
                for k in range(width):
                    carry[sensor, k] *= weight
                for i in range(sensor + 1, sensors):
                    gain = gains[case, step, sensor, i]
                    for k in range(width):
                        carry[i, k] -= gain * carry[sensor, k]
                column[sensor] = gains[case, step, sensor, both]
            multiply(half, gains[case, step].T[sensors:], carry, size, sensors, size)
            for i in range(size):
                column[sensors + i] = gradient[i]
                for k in range(size):
                    carry[sensors + i, k] = output_maps[1, sensors + i, k] - half[i, k]
            for k in range(size):
                gradient[k] = dot(carry[:, k], column, both)
            multiply(half[sensors:], information, carry[sensors:], size, size, size)
            copy(half, carry, sensors, size)
            multiply(information, carry.T, half, size, both, size)
        for i in range(size):
            gradients[case, i] = gradient[i]
        copy(information_matrices[case], information, size, size)
