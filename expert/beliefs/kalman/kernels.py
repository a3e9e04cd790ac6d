"""A square-root Kalman filter and smoother that inverts nothing, so any covariance may be singular.

The state is `mean + root @ u`, where u is standard normal given the readings so far. A step writes the
sensors, the new state and the old u as rows over independent noises, and reflects the columns to a triangle:

    sensors     | spread
    new state   | gain     root
    old u       | pull     carry    rest

The first columns are the surprises in the readings and the next are the new u. Nothing later tells of the
last. So the smoother goes back by `old u = pull @ surprises + carry @ new u + rest @ noise`.

The triangle does not depend on the values. Neighbouring cases with the same gaps share it, and so do
steps once it has settled. For some steps after a change in the gaps, it comes from `plain_kernels`.

A step depends on nothing but its case's earlier steps. So a case gets the same bits alone or among others,
and whether its series comes whole or in parts.

`states` and `gauges` are tuples with an item for each state and sensor. Their lengths are part of their
types, so a model gets code for its own size.
"""

from typing import Any

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.kalman import covariance_kernels as plain
from expert.beliefs.temporal import Counts
from expert.util.intrinsics import log

# What is left when a sum cancels to this share of its terms is rounding, which would pass for a variance.
_CANCELLED = 1e-13
_SETTLED = 2e-15
_UNDERFLOW = 1e-300
# How far a reading may be from a value that is known exactly, as a share of that sensor's largest.
_AGREEMENT = 1e-9
_LOG_ROOT_TAU = 0.9189385332046727
# After so many steps with the same gaps, square roots take over again, since only they can settle.
_COVARIANCE_STEPS = 64
ROOT, CARRY, REST = 0, 1, 2
WHITE, SMOOTHED = 0, 1


def _householder(work: Array, row: int, column: int, rows: int, width: int) -> int:
    """Gathers a row's items from this column on into it, if there are any. Returns the next free column.

    The largest item leads, which keeps small noises accurate beside vague ones.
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
        dot = first * head
        for k in range(column + 1, end):
            dot += work[other, k] * work[row, k]
        work[other, column] = dot * inverse
        share = (dot * inverse + first * sign) * scale
        for k in range(column + 1, end):
            left = work[other, k] - share * work[row, k]
            work[other, k] = 0.0 if abs(left) < _CANCELLED * abs(work[other, k]) else left
    work[row, column] = norm
    for k in range(column + 1, end):
        work[row, k] = 0.0
    return column + 1


def _fill_prearray(
    work: Array,
    transitions: Array,
    process_roots: Array,
    moving: int,
    observation: Array,
    sensor_root: Array,
    root: Array,
    size: int,
    sensors: int,
) -> None:
    """Writes the rows of a step."""
    for state in range(size):
        for k in range(size):
            total = terms = 0.0
            for other in range(size):
                term = transitions[moving, state, other] * root[other, k]
                total, terms = total + term, terms + abs(term)
            work[sensors + state, k] = 0.0 if abs(total) < _CANCELLED * terms else total
            work[sensors + state, size + k] = process_roots[moving, state, k]
        for k in range(sensors):
            work[sensors + state, 2 * size + k] = 0.0
    for sensor in range(sensors):
        for k in range(2 * size):
            total = terms = 0.0
            for state in range(size):
                term = observation[sensor, state] * work[sensors + state, k]
                total, terms = total + term, terms + abs(term)
            work[sensor, k] = 0.0 if abs(total) < _CANCELLED * terms else total
        for k in range(sensors):
            work[sensor, 2 * size + k] = sensor_root[sensor, k]
    for state in range(len(work) - sensors - size):
        for k in range(sensors + 2 * size):
            work[sensors + size + state, k] = 1.0 if k == state else 0.0


def _take_root(work: Array, row: int, column: int, root: Array, size: int) -> bool:
    """Copies a block into `root`, unless that has settled, and tells whether it has.

    A settled root is left as it is, so that to skip the next step's work is the same as to do it.
    """
    is_settled = True
    for i in range(size):
        for k in range(size):
            item = work[row + i, column + k]
            excess = abs(item - root[i, k]) - _SETTLED * (abs(item) + abs(work[row + i, column + i]))
            is_settled &= excess <= 0  # An overflow makes it NaN.
    for i in range(0 if is_settled else size):
        for k in range(size):
            root[i, k] = work[row + i, column + k]
    return is_settled


def _triangulate(
    work: Array, is_read: Any, upper: Array, back_gains: Array, inverse_sds: Array, size: int, sensors: int
) -> int:
    """Reflects a step's rows, and returns the number of surprises.

    `upper` and `pulls` get each sensor's column as a row, and `weights` the inverse of its spread. They are
    0 for a sensor with no surprise.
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
    """Whether a case has the same triangles as the one before."""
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
    """Carries the arrays `means` to `gaps` through the values, in cases with `earlier` steps.

    `transitions`, `noises`, `moves` and `added` are for the first step and for the others.

    If there is a `record`, for `backward`, every step is in square roots. It gets each step's mean and
    `pull @ surprises`, and `triangle_of` its place in `triangles`.

    The arrays from `kept_means` on, if any, are for `plain_kernels.backward`. `kept_gains` gets each sensor's
    column of the triangle, with its diagonal inverted, and then its surprise. `unfit_steps` gets the number
    of steps up to the last in which plain covariances would be inaccurate.
    """
    size, sensors = len(state_shape), len(sensor_shape)
    both, is_recorded, is_kept = size + sensors, len(record) > 0, len(kept_means) > 0
    work, back_gains = np.empty((both + size * is_recorded, both + size)), np.empty((sensors, size))
    matrices = np.zeros((plain.MATRICES, both, plain.padded(both)))
    root, move, upper = matrices[plain.OLD_ROOT], matrices[plain.MOVE], matrices[plain.UPPER]
    mean, innovations, inverse_sds, terms = np.empty(size), np.empty(sensors), np.empty(both), np.empty(both)
    is_read = np.empty(sensors, np.bool_)
    first = recorded = 0
    while first < len(lengths):
        end = first + 1
        while end < len(lengths) and _are_alike(values, lengths, earlier, roots, gaps, end):
            end += 1
        for i in range(size):
            for k in range(size):
                root[i, k] = roots[first, k, i]
        for sensor in range(sensors):
            is_read[sensor] = not gaps[first, sensor]
        is_settled, log_normaliser, covariance_steps, inaccurate = False, 0.0, gaps[first, sensors], 0
        for step in range(lengths[first]):
            moving = 1 if step or earlier[first] else 0
            for sensor in range(sensors):
                if is_read[sensor] == np.isnan(values[first, step, sensor]):
                    is_read[sensor], is_settled, covariance_steps = (
                        not is_read[sensor],
                        False,
                        _COVARIANCE_STEPS * moving,
                    )
            if not is_settled:
                for i in range(size if step < 2 else 0):
                    for k in range(both):
                        move[i, k] = output_maps[moving, k, i]
                is_covariance_step, covariance_steps = (
                    covariance_steps > 0 and not is_recorded,
                    max(covariance_steps - 1, 0),
                )
                if is_covariance_step or is_kept:
                    plain.add_up_terms(terms, root, move, output_noises, moving, is_read, size, sensors)
                if not (
                    is_covariance_step
                    and plain.next_triangle(
                        matrices, output_noises, moving, terms, inverse_sds, size, sensors
                    )
                ):
                    _fill_prearray(
                        work,
                        transitions,
                        process_roots,
                        moving,
                        observation,
                        sensor_root,
                        root.T,
                        size,
                        sensors,
                    )
                    used = _triangulate(work, is_read, upper, back_gains, inverse_sds, size, sensors)
                    is_settled = (
                        _take_root(work, sensors, used, root.T, size)
                        and moving == 1
                        and not is_covariance_step
                    )
                    for k in range(both if is_kept else 0):
                        sd = upper[k, k] if k < sensors else root[k - sensors, k - sensors]
                        if not (terms[k] < 0 or plain.is_accurate(sd * sd, terms[k])):
                            inaccurate = step + 1
                    if is_recorded:
                        for i in range(size):
                            for k in range(size):
                                triangles[recorded, ROOT, i, k] = root[k, i]
                                triangles[recorded, CARRY, i, k] = work[both + i, used + k]
                                triangles[recorded, REST, i, k] = work[both + i, used + size + k]
                        recorded += 1
                log_normaliser = 0.0
                for sensor in range(sensors):
                    if inverse_sds[sensor] != 0:
                        log_normaliser += log(inverse_sds[sensor]) - _LOG_ROOT_TAU
            elif inaccurate == step:
                inaccurate += 1

            for case in range(first, end):
                for state in range(size):
                    total = control_effects[case, state]
                    for other in range(size):
                        total += transitions[moving, state, other] * means[case, other]
                    mean[state] = total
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
                    total, control_effect = mean[state], 0.0
                    for k in range(sensors):
                        total += upper[k, sensors + state] * innovations[k]
                    for k in range(control.shape[1]):
                        if not np.isnan(values[case, step, sensors + k]):
                            control_effect += control[state, k] * values[case, step, sensors + k]
                    means[case, state], control_effects[case, state] = (
                        _without_rounding(total, mean[state]),
                        control_effect,
                    )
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
                    plain.pack(kept_roots[case, step], root, size)
                    for i in range(sensors):
                        for k in range(both):
                            kept_gains[case, step, i, k] = upper[i, k]
                        kept_gains[case, step, i, i], kept_gains[case, step, i, both] = (
                            inverse_sds[i],
                            innovations[i],
                        )
        for case in range(first, end):
            for i in range(size):
                for k in range(size):
                    roots[case, k, i] = root[i, k]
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
    """Turns the record's means into those of hindsight. `spreads` gets the roots of u and of the state in
    hindsight, and `spread_of` each step's place there. Returns how many there are.

    If more steps follow these, `last_means` and `last_roots` are what they tell of each case's last u.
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
                        root_pairs[kept, WHITE, i, k], root_pairs[kept, SMOOTHED, i, k] = (
                            white[i, k],
                            smoothed,
                        )
                        work[i, k], work[i, size + k] = carried, triangles[here, REST, i, k]
                kept += 1
                column = 0
                for row in range(size):
                    column = _householder(work, row, column, size, 2 * size)
                is_settled = _take_root(work, 0, 0, white, size)
            pair_of[case, step] = kept - 1
    return kept
