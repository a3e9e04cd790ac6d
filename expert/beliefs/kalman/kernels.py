"""A square-root Kalman filter and smoother, in array form (Morf and Kailath, 1975).

It inverts nothing, so any covariance may be singular. The state is `mean + root @ u`, where u is standard
normal given the readings so far. A step writes the sensors, the new state and the old u as rows over
independent noises (the pre-array), and Householder reflections of the columns make that a triangle:

                  innovations   new u   unused
    sensors     | sd
    new state   | gain          root
    old u       | back gain     carry   rest

No later reading depends on the unused columns. So the smoother goes back by
`old u = back gain @ innovations + carry @ new u + rest @ noise`. Innovations are scaled to a variance of 1.

The triangle does not depend on the values. Neighbouring cases with the same gaps share it, and so do steps
once it has settled to a steady state. For some steps after the gaps change, `covariance_kernels` finds it.

A step depends on nothing but its case's earlier steps. So a case gets the same bits alone or among others,
and whether its series comes whole or in parts.

`state_shape` and `sensor_shape` are tuples with an item for each state and sensor. Their lengths are part of
their types, so a model gets code for its own size.
"""

from typing import Any

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.kalman import covariance_kernels as quick
from expert.beliefs.kalman.matrices import copy, dot, pack, padded
from expert.beliefs.temporal import Counts
from expert.util.intrinsics import log

# A sum that cancels to this share of its terms is rounding error, and must not be taken for a variance.
_CANCELLED = 1e-13
_SETTLED = 2e-15
_UNDERFLOW = 1e-300
# How far a reading may be from a value that is known exactly, as a share of that sensor's largest.
_AGREEMENT = 1e-9
_LOG_ROOT_TAU = 0.9189385332046727
# After this many steps with the same gaps, the square-root form resumes: only it reaches a steady state.
_COVARIANCE_STEPS = 64
ROOT, CARRY, REST = 0, 1, 2
WHITE, SMOOTHED = 0, 1


def _householder(work: Array, row: int, column: int, rows: int, width: int) -> int:
    """Zeroes `row` to the right of `column` by a Householder reflection. Returns the next free column.

    It pivots on the largest item, which keeps small noises accurate beside diffuse ones.
    """
    column, row = max(column, 0), max(row, 0)  # Lets the compiler drop its checks for negative indices.
    pivot, end, largest, square = column, column, 0.0, 0.0
    for k in range(column, width):
        item = abs(work[row, k])
        square += item * item
        pivot, end = k if item > largest else pivot, k + 1 if item != 0 else end
        largest = item if item > largest else largest
    if square < _UNDERFLOW:
        for k in range(column, end):
            work[row, k] = 0.0
        return column
    head, norm = work[row, pivot], np.sqrt(square)
    # No product has three small factors, which would underflow.
    sign, inverse, scale = 1.0 if head > 0 else -1.0, 1 / norm, 1 / (norm + largest)
    work[row, pivot] = work[row, column]
    for other in range(row + 1, rows):
        first = work[other, pivot]
        work[other, pivot] = work[other, column]
        product = first * head
        for k in range(column + 1, end):
            product += work[other, k] * work[row, k]
        work[other, column] = product * inverse
        share = (product * inverse + first * sign) * scale
        for k in range(column + 1, end):
            work[other, k] = _without_rounding(work[other, k] - share * work[row, k], work[other, k])
    work[row, column] = norm
    for k in range(column + 1, end):
        work[row, k] = 0.0
    return column + 1


def _fill_prearray(
    work: Array,
    transition: Array,
    process_root: Array,
    observation: Array,
    sensor_root: Array,
    root: Array,
    size: int,
    sensors: int,
) -> None:
    """Writes the pre-array of a step into `work`."""
    for state in range(size):
        for k in range(size):
            total = terms = 0.0
            for other in range(size):
                term = transition[state, other] * root[other, k]
                total, terms = total + term, terms + abs(term)
            work[sensors + state, k] = _without_rounding(total, terms)
            work[sensors + state, size + k] = process_root[state, k]
        for k in range(sensors):
            work[sensors + state, 2 * size + k] = 0.0
    for sensor in range(sensors):
        for k in range(2 * size):
            total = terms = 0.0
            for state in range(size):
                term = observation[sensor, state] * work[sensors + state, k]
                total, terms = total + term, terms + abs(term)
            work[sensor, k] = _without_rounding(total, terms)
        for k in range(sensors):
            work[sensor, 2 * size + k] = sensor_root[sensor, k]
    for state in range(len(work) - sensors - size):
        for k in range(sensors + 2 * size):
            work[sensors + size + state, k] = 1.0 if k == state else 0.0


def _take_root(work: Array, row: int, column: int, root: Array, size: int) -> bool:
    """Copies a block of `work` into `root`, unless the two are nearly equal. Returns whether they are.

    That is the steady state. Leaving `root` untouched makes skipping later steps' work change no bit.
    """
    is_settled = True
    for i in range(size):
        for k in range(size):
            item = work[row + i, column + k]
            excess = abs(item - root[i, k]) - _SETTLED * (abs(item) + abs(work[row + i, column + i]))
            is_settled &= excess <= 0  # An overflow makes it NaN.
    if not is_settled:
        copy(root, work, size, size, row, column)
    return is_settled


def _triangulate(
    work: Array, is_read: Any, upper: Array, back_gains: Array, inverse_sds: Array, size: int, sensors: int
) -> int:
    """Makes the pre-array triangular, and returns the number of innovations.

    `upper` and `back_gains` get each sensor's column as a row, and `inverse_sds` the inverse of its diagonal.
    They are 0 for a sensor with no innovation.
    """
    rows, width, column = len(work), sensors + 2 * size, 0
    for sensor in range(sensors):
        used = column
        if is_read[sensor]:
            column = _householder(work, sensor, column, rows, width)
        sd = work[sensor, used]
        inverse_sds[sensor] = 0.0 if column == used else 1 / sd if sd < np.inf else np.nan
        for k in range(sensors + size):
            upper[sensor, k] = work[k, used] if column > used and k >= sensor else 0.0
        for k in range(rows - sensors - size):
            back_gains[sensor, k] = work[sensors + size + k, used] if column > used else 0.0
    used = column
    for row in range(sensors, rows):
        column = _householder(work, row, used + size if row == sensors + size else column, rows, width)
    return used


def _without_rounding(total: float, term: float) -> float:
    return 0.0 if abs(total) < _CANCELLED * abs(term) else total


def _are_alike(
    values: Array, lengths: Counts, earlier: Counts, roots: Array, gaps: Counts, case: int
) -> bool:
    """Whether a case has the same root, length and gaps as the case before, and so the same triangles."""
    if lengths[case] != lengths[case - 1] or (earlier[case] > 0) != (earlier[case - 1] > 0):
        return False
    for i in range(roots.shape[1]):
        for k in range(roots.shape[1]):
            if roots[case, i, k] != roots[case - 1, i, k]:
                return False
    for k in range(gaps.shape[1]):
        if gaps[case, k] != gaps[case - 1, k]:
            return False
    for step in range(lengths[case]):
        for sensor in range(gaps.shape[1] - 1):
            if np.isnan(values[case, step, sensor]) != np.isnan(values[case - 1, step, sensor]):
                return False
    return True


def kalman_filter(
    state_shape: tuple[int, ...],
    sensor_shape: tuple[int, ...],
    transitions: Array,
    process_roots: Array,
    observation: Array,
    sensor_root: Array,
    control: Array,
    output_maps: Array,
    output_noises: Array,
    values: Array,
    lengths: Counts,
    earlier: Counts,
    means: Array,
    roots: Array,
    control_effects: Array,
    magnitudes: Array,
    log_evidence: Array,
    gaps: Counts,
    record: Array,
    triangles: Array,
    triangle_of: Counts,
    kept_means: Array,
    kept_roots: Array,
    kept_gains: Array,
    inaccurate_steps: Counts,
) -> None:
    """Filters `values[case, step, sensor or control]`, in cases that have had `earlier[case]` steps.

    The arrays from `means[case, state]` to `gaps` are those of `Filtered`, and are updated in place.
    `transitions`, `process_roots`, `output_maps` and `output_noises` each have a matrix for the first step
    and one for the others. The outputs are the sensors and then the new state.

    With a `record[2, case, step, state]`, for `kalman_smoother`, every step is in square roots. It gets the
    means and `back gain @ innovations`, and `triangle_of[case, step]` gets an index into `triangles`.

    The arrays from `kept_means` on, if any, are for `bryson_frazier_smoother`. `kept_gains` gets each
    sensor's column of the triangle, with its diagonal inverted, and then its innovation. `inaccurate_steps`
    gets the number of steps up to the last in which the covariance form would be inaccurate.
    """
    size, sensors = len(state_shape), len(sensor_shape)
    both, is_recorded, is_kept = size + sensors, len(record) > 0, len(kept_means) > 0
    work, back_gains = np.empty((both + size * is_recorded, both + size)), np.empty((sensors, size))
    matrices = np.zeros((quick.MATRICES, both, padded(both)))
    root, move, upper = matrices[quick.OLD_ROOT], matrices[quick.MOVE], matrices[quick.UPPER]
    mean, innovations, inverse_sds, terms = np.empty(size), np.empty(sensors), np.empty(both), np.empty(both)
    is_read = np.empty(sensors, np.bool_)
    first = recorded = 0
    while first < len(lengths):
        end = first + 1
        while end < len(lengths) and _are_alike(values, lengths, earlier, roots, gaps, end):
            end += 1
        copy(root, roots[first].T, size, size)
        for sensor in range(sensors):
            is_read[sensor] = not gaps[first, sensor]
        is_settled, log_normaliser, covariance_steps, inaccurate = False, 0.0, gaps[first, sensors], 0
        for step in range(lengths[first]):
            moving = 1 if step or earlier[first] else 0
            for sensor in range(sensors):
                if is_read[sensor] == np.isnan(values[first, step, sensor]):
                    is_read[sensor], is_settled = not is_read[sensor], False
                    covariance_steps = _COVARIANCE_STEPS * moving
            if not is_settled:
                if step < 2:
                    copy(move, output_maps[moving].T, size, both)
                    copy(matrices[quick.NOISE], output_noises[moving], both, both)
                is_quick = covariance_steps > 0 and not is_recorded
                covariance_steps = max(covariance_steps - 1, 0)
                if is_quick or is_kept:
                    quick.add_up_terms(terms, matrices, is_read, size, sensors)
                if not (is_quick and quick.next_triangle(matrices, terms, inverse_sds, size, sensors)):
                    transition, process_root = transitions[moving], process_roots[moving]
                    _fill_prearray(
                        work, transition, process_root, observation, sensor_root, root.T, size, sensors
                    )
                    used = _triangulate(work, is_read, upper, back_gains, inverse_sds, size, sensors)
                    is_settled = (
                        _take_root(work, sensors, used, root.T, size) and moving == 1 and not is_quick
                    )
                    for k in range(both if is_kept else 0):
                        sd = upper[k, k] if k < sensors else root[k - sensors, k - sensors]
                        if not (terms[k] < 0 or quick.is_accurate(sd * sd, terms[k])):
                            inaccurate = step + 1
                    if is_recorded:
                        copy(triangles[recorded, ROOT], root.T, size, size)
                        copy(triangles[recorded, CARRY], work, size, size, both, used)
                        copy(triangles[recorded, REST], work, size, size, both, used + size)
                        recorded += 1
                log_normaliser = 0.0
                for sensor in range(sensors):
                    if inverse_sds[sensor] != 0:
                        log_normaliser += log(inverse_sds[sensor]) - _LOG_ROOT_TAU
            elif inaccurate == step:
                inaccurate += 1

            for case in range(first, end):
                for state in range(size):
                    row = transitions[moving, state]
                    mean[state] = dot(row, means[case], size, control_effects[case, state])
                log_density = log_normaliser
                for sensor in range(sensors):
                    innovation = 0.0
                    if is_read[sensor]:
                        residual = values[case, step, sensor]
                        magnitude = abs(residual)
                        for state in range(size):
                            term = observation[sensor, state] * mean[state]
                            residual, magnitude = residual - term, magnitude + abs(term)
                        magnitudes[case, sensor] = max(magnitudes[case, sensor], magnitude)
                        for k in range(sensor):
                            residual -= upper[k, sensor] * innovations[k]
                        if inverse_sds[sensor] != 0:
                            innovation = residual * inverse_sds[sensor]
                            log_density -= 0.5 * innovation * innovation
                        elif abs(residual) > _AGREEMENT * magnitudes[case, sensor]:
                            log_density = -np.inf
                    innovations[sensor] = innovation
                log_evidence[case] += log_density
                for state in range(size):
                    total, effect = dot(upper[:, sensors + state], innovations, sensors, mean[state]), 0.0
                    for k in range(control.shape[1]):
                        if not np.isnan(values[case, step, sensors + k]):
                            effect += control[state, k] * values[case, step, sensors + k]
                    means[case, state] = _without_rounding(total, mean[state])
                    control_effects[case, state] = effect
                if is_recorded:
                    triangle_of[case, step] = recorded - 1
                    for state in range(size):
                        total = 0.0
                        for k in range(sensors):
                            total += back_gains[k, state] * innovations[k]
                        record[0, case, step, state], record[1, case, step, state] = means[case, state], total
                if is_kept:
                    for i in range(size):
                        kept_means[case, step, i] = means[case, i]
                    pack(kept_roots[case, step], root, size)
                    copy(kept_gains[case, step], upper, sensors, both)
                    for i in range(sensors):
                        kept_gains[case, step, i, i] = inverse_sds[i]
                        kept_gains[case, step, i, both] = innovations[i]
        for case in range(first, end):
            copy(roots[case].T, root, size, size)
            for sensor in range(sensors):
                gaps[case, sensor] = not is_read[sensor]
            gaps[case, sensors] = covariance_steps
            if is_kept:
                inaccurate_steps[case] = inaccurate
        first = end


def kalman_smoother(
    state_shape: tuple[int, ...],
    lengths: Counts,
    record: Array,
    triangles: Array,
    triangle_of: Counts,
    root_pairs: Array,
    pair_of: Counts,
    last_means: Array,
    last_roots: Array,
) -> int:
    """Smooths the means in the `record` of `kalman_filter`, in place, and returns the number of `root_pairs`.

    A pair has the smoothed roots of u and of the state, and `pair_of[case, step]` gets its index. If more
    steps follow these, `last_means` and `last_roots` give the smoothed u at each case's last step.
    """
    size = len(state_shape)
    work, white = np.empty((size, 2 * size)), np.empty((size, size))
    later, sooner = np.empty(size), np.empty(size)
    kept, is_whole = 0, len(last_means) == 0
    for case in range(len(lengths)):
        last = lengths[case] - 1
        is_shared = (
            is_whole
            and case > 0
            and lengths[case - 1] > last >= 0
            and triangle_of[case, 0] == triangle_of[case - 1, 0]
        )
        for i in range(size):
            later[i] = 0.0 if is_whole else last_means[case, i]
            for k in range(size):
                white[i, k] = (1.0 if i == k else 0.0) if is_whole else last_roots[case, i, k]
        is_settled = False
        for step in range(last, -1, -1):
            here = triangle_of[case, step]
            for i in range(size):
                shift, total = 0.0, record[1, case, step, i]
                for k in range(size):
                    shift += triangles[here, ROOT, i, k] * later[k]
                    total += triangles[here, CARRY, i, k] * later[k]
                record[0, case, step, i] = _without_rounding(record[0, case, step, i] + shift, shift)
                sooner[i] = total
            for i in range(size):
                later[i] = sooner[i]

            if is_shared:
                pair_of[case, step] = pair_of[case - 1, step]
                continue
            if not is_settled or here != triangle_of[case, step + 1]:
                for i in range(size):
                    for k in range(size):
                        smoothed = carried = 0.0
                        for j in range(size):
                            smoothed += triangles[here, ROOT, i, j] * white[j, k]
                            carried += triangles[here, CARRY, i, j] * white[j, k]
                        root_pairs[kept, WHITE, i, k] = white[i, k]
                        root_pairs[kept, SMOOTHED, i, k] = smoothed
                        work[i, k], work[i, size + k] = carried, triangles[here, REST, i, k]
                kept += 1
                column = 0
                for row in range(size):
                    column = _householder(work, row, column, size, 2 * size)
                is_settled = _take_root(work, 0, 0, white, size)
            pair_of[case, step] = kept - 1
    return kept
