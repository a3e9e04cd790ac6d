"""A quicker step and smoother, for series whose gaps keep the covariances from settling.

`next_triangle` finds the triangle of `kernels` by Cholesky's method, from the plain covariance of the sensors
and the new state. `backward` is the modified Bryson-Frazier smoother. Both subtract variances, so both give
up as soon as a difference is a small share of its terms.

Roots are held transposed, and rows are padded with zeros, so that the loops along them become vector
instructions. For that the matrices also share one array, which shows the compiler that they do not overlap.
As in `kernels`, it knows the lengths of `states` and `gauges`.
"""

from typing import Any

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.temporal import Counts

# A variance that cancels to this share of its terms has lost four digits.
LEAST_SHARE = 1e-4
_UNDERFLOW = 1e-280
OLD_ROOT, MOVE, UPPER, _MOVED, _SQUARE, MATRICES = range(6)


def padded(count: int) -> int:
    return count if count <= 4 else (count + 3) // 4 * 4


def _multiply(product: Array, left: Array, right: Array, rows: int, inner: int, columns: int) -> None:
    for i in range(rows):
        for k in range(padded(columns)):
            product[i, k] = 0.0
        for j in range(inner):
            factor = left[i, j]
            for k in range(padded(columns)):
                product[i, k] += factor * right[j, k]


def pack(packed: Array, upper: Array, size: int) -> None:
    """Keeps only the triangle, since fresh memory is much of a smoother's cost."""
    for k in range(size):
        for i in range(size):
            if i <= k:
                packed[k * (k + 1) // 2 + i] = upper[i, k]


def _unpack(upper: Array, packed: Array, size: int) -> None:
    for k in range(size):
        for i in range(size):
            if i <= k:
                upper[i, k] = packed[k * (k + 1) // 2 + i]


def is_accurate(variance: float, terms: float) -> bool:
    return variance > LEAST_SHARE * terms + _UNDERFLOW


def _cholesky(upper: Array, square: Array, terms: Array, inverse_sds: Array, size: int) -> bool:
    """Cholesky's method, which tells whether it was accurate. It spoils `square`.

    Rows whose `terms` are negative are left out. `weights` gets the inverses of the diagonal.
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


def add_up_terms(
    terms: Array,
    root: Array,
    move: Array,
    output_noises: Array,
    moving: int,
    is_read: Any,
    size: int,
    sensors: int,
) -> None:
    """The size of what goes into the variance of each sensor and new state, or -1 if it is not read."""
    for k in range(size + sensors):
        terms[k] = output_noises[moving, k, k]
    for i in range(size):
        variance = 0.0
        for j in range(size):
            variance += root[j, i] * root[j, i]
        for k in range(size + sensors):
            terms[k] += variance * move[i, k] * move[i, k]
    for sensor in range(sensors):
        if not is_read[sensor]:
            terms[sensor] = -1.0


def next_triangle(
    matrices: Array,
    output_noises: Array,
    moving: int,
    terms: Array,
    inverse_sds: Array,
    size: int,
    sensors: int,
) -> bool:
    """Finds the next triangle and root, if it can do so accurately, and tells whether it has.

    The move takes the old state to the sensors and the new state, and `added` is the covariance that is
    added to those.
    """
    both, root, upper = size + sensors, matrices[OLD_ROOT], matrices[UPPER]
    moved, square = matrices[_MOVED], matrices[_SQUARE]
    _multiply(moved, root, matrices[MOVE], size, size, both)
    _multiply(square, moved.T, moved, both, size, both)
    for i in range(both):
        for k in range(both):
            square[i, k] += output_noises[moving, i, k]
    if not _cholesky(upper, square, terms, inverse_sds, both):
        return False
    for i in range(size):
        for k in range(size):
            root[i, k] = upper[sensors + i, sensors + k]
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
    """Turns what `kernels.forward` kept into the means and roots of hindsight, after each case's head.

    It takes the cases for which `has_held` is set, and clears that where it would be inaccurate.

    It carries the slope and the curvature of the later readings' log likelihood, as a function of the
    filtered mean. `slopes` and `curvatures` get those for the last step of the head, and `variances` is
    `[state, step]` for the first case.
    """
    size, sensors = len(state_shape), len(sensor_shape)
    both, width = size + sensors, padded(size)
    work = np.zeros((6, both, width))
    information, half, square, root, white, carry = work[0], work[1], work[2], work[3], work[4], work[5]
    gradient, pulled, ones, inverse_sds = np.empty(size), np.empty(both), np.ones(size), np.empty(size)
    for case in range(len(lengths)):
        for i in range(size):
            gradient[i] = 0.0
            for k in range(size):
                information[i, k] = 0.0
        for step in range(lengths[case] - 1 if is_accurate_case[case] else -1, max(heads[case], 0) - 1, -1):
            _unpack(root, roots[case, step], size)
            for i in range(size):
                total = 0.0
                for k in range(size):
                    total += root[i, k] * gradient[k]
                pulled[i] = total
            for k in range(size):
                total = 0.0
                for i in range(size):
                    total += root[i, k] * pulled[i]
                means[case, step, k] += total
            _multiply(half, root, information, size, size, size)
            for i in range(size):
                for k in range(size):
                    white[i, k] = -root[k, i]
            _multiply(square, half, white, size, size, size)
            for i in range(size):
                square[i, i] += 1.0
            if not _cholesky(white, square, ones, inverse_sds, size):
                is_accurate_case[case] = False
                break
            _multiply(square, white, root, size, size, size)
            pack(roots[case, step], square, size)
            if case == 0:
                for k in range(size):
                    total = 0.0
                    for i in range(size):
                        total += square[i, k] * square[i, k]
                    variances[k, step] = total

            # How the surprises and the new mean depend on the old mean.
            for i in range(sensors):
                for k in range(size):
                    carry[i, k] = output_maps[1, i, k]
            for sensor in range(sensors):
                weight = gains[case, step, sensor, sensor]
                for k in range(width):
                    carry[sensor, k] *= weight
                for i in range(sensor + 1, sensors):
                    gain = gains[case, step, sensor, i]
                    for k in range(width):
                        carry[i, k] -= gain * carry[sensor, k]
                pulled[sensor] = gains[case, step, sensor, both]
            _multiply(half, gains[case, step].T[sensors:], carry, size, sensors, size)
            for i in range(size):
                pulled[sensors + i] = gradient[i]
                for k in range(size):
                    carry[sensors + i, k] = output_maps[1, sensors + i, k] - half[i, k]
            for k in range(size):
                total = 0.0
                for i in range(both):
                    total += carry[i, k] * pulled[i]
                gradient[k] = total
            _multiply(half[sensors:], information, carry[sensors:], size, size, size)
            for i in range(sensors):
                for k in range(size):
                    half[i, k] = carry[i, k]
            _multiply(information, carry.T, half, size, both, size)
        for i in range(size):
            gradients[case, i] = gradient[i]
            for k in range(size):
                information_matrices[case, i, k] = information[i, k]
