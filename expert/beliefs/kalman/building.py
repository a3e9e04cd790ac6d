"""Reads the options of a `kalman` model."""

from collections.abc import Mapping

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.kalman.belief import Kalman
from expert.beliefs.kalman.state_space import StateSpace
from expert.beliefs.options import known_options, names, numbers, refuse_file
from expert.beliefs.specification import Literal, ModelError, Specification
from expert.util.kernels import kernel_mode
from expert.util.text import fold

_REQUIRED = (
    "states",
    "start",
    "start_covariance",
    "transition",
    "process_noise",
    "observation",
    "observation_noise",
)
_OPTIONAL = ("sensors", "controls", "control", "control_gaps")
# Both are on the scale of correlations, so that the units do not matter.
_SLACK, _NO_VARIANCE = 1e-9, 1e-14


def build(specification: Specification) -> Kalman:
    refuse_file(specification, "a kalman model")
    options = known_options(specification, (*_REQUIRED, *_OPTIONAL), _REQUIRED)
    states, sensors, controls = _variables(options)
    size = len(states)
    control = np.zeros((size, 0))
    if controls:
        meaning = "a row for each state, and a column for each control"
        control = numbers(options, "control", (size, len(controls)), meaning)
    hint = "" if "sensors" in options else ". Several sensors need names: sensors = [a, b]"
    meaning = f"a row for each sensor, and a column for each state{hint}"
    system = StateSpace(
        start=numbers(options, "start", (size,), "one for each state"),
        start_root=_root(options, "start_covariance", size, "state"),
        transition=numbers(options, "transition", (size, size), "a row and a column for each state"),
        process_root=_root(options, "process_noise", size, "state"),
        observation=numbers(options, "observation", (len(sensors), size), meaning),
        sensor_root=_root(options, "observation_noise", len(sensors), "sensor"),
        control=control,
        mode=kernel_mode(),
    )
    return Kalman(states, sensors, controls, system, _are_gaps_zero(options))


def _are_gaps_zero(options: Mapping[str, Literal]) -> bool:
    if "control_gaps" not in options:
        return False
    if (value := options["control_gaps"]) != 0 and fold(str(value)) != "zero":
        hint = "Leave it out, and a control needs a value at each step."
        raise ModelError("control_gaps can only be zero", hint, "control_gaps")
    return True


def _variables(options: Mapping[str, Literal]) -> list[tuple[str, ...]]:
    if ("controls" in options) != ("control" in options):
        raise ModelError(
            "controls and control go together",
            "Name the inputs in controls, and give control a row for each state and a column for each input.",
            "controls" if "controls" in options else "control",
        )
    unwritten = {"states": (), "sensors": ("observations",), "controls": ()}
    found = {
        option: names(options, option) if option in options else unwritten[option] for option in unwritten
    }
    owners: dict[str, str] = {}
    for option in sorted(found, key=options.__contains__):
        for place, name in enumerate(found[option]):
            if (owner := owners.setdefault(fold(name), option)) != option:
                raise ModelError(
                    f"{name} is among both the {owner} and the {option}", "Rename one.", option, place
                )
    return list(found.values())


def _root(options: Mapping[str, Literal], option: str, size: int, what: str) -> Array:
    """Reads a covariance, and returns a square root S of it: covariance = S @ S.T."""
    covariance = numbers(options, option, (size, size), f"a row and a column for each {what}")
    for row in np.flatnonzero(covariance.diagonal() < 0):
        raise ModelError(f"{option} has a negative variance", "Its diagonal is 0 or more.", option, int(row))
    sd = np.sqrt(covariance.diagonal())
    with np.errstate(all="ignore"):
        correlation = np.where(covariance == 0, 0, covariance / sd / sd[:, None])
        uneven = np.argwhere(np.abs(correlation - correlation.T) > _SLACK)
    for column, row in uneven:
        hint = f"Row {row + 1}, column {column + 1} must equal row {column + 1}, column {row + 1}."
        raise ModelError(f"{option} is not symmetric", hint, option, int(row))
    if np.abs(correlation).max() > 1 + _SLACK or np.linalg.eigvalsh(correlation)[0] < -_SLACK:
        raise ModelError(
            f"{option} is not positive semi-definite",
            f"Its covariances are too large: they give a combination of {what}s a negative variance.",
            option,
        )
    # Cholesky's method with pivots, which leaves a column of exact zeros for each direction without noise.
    root = np.zeros((size, size))
    for column in range(size):
        pivot = correlation.diagonal().argmax()
        if correlation[pivot, pivot] <= _NO_VARIANCE:
            break
        root[:, column] = correlation[pivot] / np.sqrt(correlation[pivot, pivot])
        rest = correlation - np.outer(root[:, column], root[:, column])
        correlation = np.where(np.abs(rest) > _NO_VARIANCE * np.abs(correlation), rest, 0)
    scaled: Array = sd[:, None] * root
    return scaled
