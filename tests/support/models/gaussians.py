"""Builds Kalman models and their evidence, and checks them against the joint Gaussian in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

from expert.beliefs import At, Evidence, Layout, Specification, kalman

GAP = math.nan
CART = {
    "states": ["place", "speed"],
    "sensors": ["left", "right"],
    "controls": ["thrust"],
    "start": [0, 1],
    "start_covariance": [[4, 1], [1, 2]],
    "transition": [[1, 1], [0, 1]],
    "process_noise": [[0.25, 0.5], [0.5, 1]],
    "observation": [[1, 0], [1, 0.5]],
    "observation_noise": [[1, 0.5], [0.5, 2]],
    "control": [[0.5], [1]],
    "control_gaps": "zero",
}
NAMES = ("states", "sensors", "controls", "control_gaps")
exact = np.vectorize(Fraction, otypes=[object])


def build(options, **changes):
    given = {name: value for name, value in (options | changes).items() if value is not None}
    return kalman.build(
        Specification({k: v if k in NAMES else np.array(v, float).tolist() for k, v in given.items()})
    )


def evidence(options, *cases):
    """A case has a row for each step, with its sensors and then its controls."""
    names = [*options.get("sensors", ["observations"]), *options.get("controls", [])]
    values = np.full((len(names), max(map(len, cases)), len(cases)), GAP)
    for place, case in enumerate(cases):
        values[:, : len(case), place] = np.reshape(case, (len(case), len(names))).T
    series = dict(zip(names, values, strict=True))
    return Evidence(len(cases), Layout([]), series=series, lengths=np.array(list(map(len, cases))))


def seeing(options, case):
    return build(options).prior(1).observe(evidence(options, case))


def joint_gaussian(options, case, steps):
    """The means and covariances of each step's states and sensors given the case, and its log density, by
    conditioning one big normal distribution in fractions."""
    move, observation = (exact(np.array(options[name], float)) for name in ("transition", "observation"))
    sensors, size = observation.shape
    width, control = size + sensors, exact(np.array(options["control"], float))
    rows, noises = np.zeros((steps, width, steps * width), object), np.zeros((steps * width,) * 2, object)
    means = np.zeros((steps, width), object)
    for step in range(steps):
        own, errors = slice(step * width, step * width + size), slice(step * width + size, (step + 1) * width)
        noises[own, own] = exact(np.array(options["process_noise" if step else "start_covariance"], float))
        noises[errors, errors] = exact(np.array(options["observation_noise"], float))
        if step:
            push = control @ exact(np.nan_to_num(case[step - 1][sensors:])) if step <= len(case) else 0
            means[step, :size], rows[step, :size] = (
                move @ means[step - 1, :size] + push,
                move @ rows[step - 1, :size],
            )
        else:
            means[step, :size] = exact(np.array(options["start"], float))
        rows[step, :size, own] = np.eye(size, dtype=int)
        means[step, size:], rows[step, size:] = (
            observation @ means[step, :size],
            observation @ rows[step, :size],
        )
        rows[step, size:, errors] = np.eye(sensors, dtype=int)
    rows, means, log_density = rows.reshape(steps * width, -1), means.ravel(), 0.0
    covariance = rows @ noises @ rows.T
    for (step, sensor), value in np.ndenumerate(case[:, :sensors]):
        if not math.isnan(value):
            place = step * width + size + sensor
            miss, variance = Fraction(value) - means[place], covariance[place, place]
            if variance:
                log_density -= (miss**2 / variance + math.log(math.tau * variance)) / 2
                gain = covariance[place] / variance
                means, covariance = means + gain * miss, covariance - np.outer(gain, covariance[place])
            elif miss:
                log_density = -math.inf
    return means.astype(float), covariance.astype(float), log_density


def check(options, belief, place, case, tolerance=1e-9, floor=1e-12, steps=6):
    """Errors are measured in standard deviations, so that tiny ones must be right too."""
    means, covariance, log_density = joint_gaussian(options, case, steps)
    assert belief.log_evidence[place] == pytest.approx(log_density, rel=tolerance, abs=tolerance)
    if log_density == -math.inf:
        return
    names, ats = options["states"] + options["sensors"], [*map(At, range(1, steps + 1)), None, At(2, True)]
    numbers = [*range(steps), max(len(case) - 1, 0), len(case) + 1]
    wanted = [(name, at) for at in ats for name in names]
    places = [number * len(names) + n for number in numbers for n in range(len(names))]
    means, covariance = means[places], covariance[np.ix_(places, places)]
    sd = np.sqrt(covariance.diagonal())
    slack = tolerance * sd + floor
    marginals = [belief.marginal(*each) for each in wanted]
    assert (abs([each.mean[place] for each in marginals] - means) <= slack).all()
    assert (abs([each.sd[place] for each in marginals] - sd) <= slack).all()
    some = np.random.default_rng(place).choice(len(wanted), 8)
    found = belief.joint([wanted[n] for n in some])
    assert (abs(found[0][:, place] - means[some]) <= slack[some]).all()
    allowed = np.outer(sd + slack, slack) + np.outer(slack, sd)
    assert (abs(found[1][..., place] - covariance[np.ix_(some, some)]) <= allowed[np.ix_(some, some)]).all()


def random_case(random, length, columns=3):
    return np.where(random.random((length, columns)) < 0.3, GAP, random.integers(-9, 9, (length, columns)))


def singular_problem(seed, size=2, sensors=2):
    """Small whole numbers, so that the covariances are exactly singular and the readings exactly possible."""
    random = np.random.default_rng(seed)
    start, process, error = (
        random.integers(-2, 3, (n, random.integers(n + 1))) for n in (size, size, sensors)
    )
    move, observation = random.integers(-1, 3, (size, size)), random.integers(-2, 3, (sensors, size))
    options = {
        "states": [f"x{n}" for n in range(size)],
        "sensors": [f"y{n}" for n in range(sensors)],
        "controls": ["u"],
        "start": [1] * size,
        "start_covariance": start @ start.T,
        "transition": move,
        "process_noise": process @ process.T,
        "observation": observation,
        "observation_noise": error @ error.T,
        "control": [[0]] * size,
        "control_gaps": "zero",
    }
    state, case = 1 + start @ random.integers(-2, 3, start.shape[1]), np.zeros((4, sensors + 1))
    for row in case:
        row[:-1] = observation @ state + error @ random.integers(-2, 3, error.shape[1])
        state = move @ state + process @ random.integers(-2, 3, process.shape[1])
    case[-1, 0] += seed % 4 == 0
    return options, np.where(random.random(case.shape) < 0.25, GAP, case)
