"""Readers of the options that several kinds of model share. A bad option raises `ModelError`."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from expert.beliefs.distributions import Array, normalised
from expert.beliefs.specification import Literal, ModelError, Specification
from expert.util.text import closest, fold, listing, suggesting
from expert.values import show_value

ROUNDING = 1e-3
"""Probabilities whose sum is this close to 1 are taken to be rounded."""


def known_options(
    specification: Specification, known: Collection[str], required: Collection[str] = ()
) -> dict[str, Literal]:
    """Returns the options by their lower-case names, and refuses any that is unknown or missing.

    >>> known_options(Specification({"Order": 2.0}), known=["order", "units"])
    {'order': 2.0}
    """
    options = {fold(name): value for name, value in specification.options.items()}
    for name in specification.options:
        if fold(name) not in known:
            near = closest(name, known)
            hint = suggesting(near, f"The options are {listing(list(known), 'and')}.")
            raise ModelError(f"this kind of model has no option {name}", hint, name)
    if missing := [name for name in required if name not in options]:
        raise ModelError(f"this model needs {listing(missing, 'and')}", f"Add, say: {missing[0]} = […]")
    return options


def refuse_file(specification: Specification, model: str) -> None:
    """Refuses a `from` file, for a kind that has only options. `model` names it, as in "an hmm"."""
    if specification.file is not None:
        raise ModelError(f"{model} is not read from a file", "Write its options under the model statement.")


def repeated(names: Iterable[str]) -> str | None:
    """Returns the first name that comes again, in any letter case."""
    seen = set()
    for name in names:
        if fold(name) in seen:
            return name
        seen.add(fold(name))
    return None


def names(options: Mapping[str, Literal], option: str) -> tuple[str, ...]:
    """Reads an option that is a list of distinct names.

    >>> names({"states": ["sun", "rain"]}, "states")
    ('sun', 'rain')
    """
    value = options[option]
    if type(value) is not list or not value or not all(isinstance(each, str | float) for each in value):
        raise ModelError(f"{option} is a list of names", f"Write, say: {option} = [a, b]", option)
    found = tuple(map(show_value, value))
    for place, name in enumerate(folded := list(map(fold, found))):
        if folded.index(name) < place:
            raise ModelError(f"{found[place]} is among the {option} twice", "Rename one.", option, place)
    return found


def numbers(options: Mapping[str, Literal], option: str, shape: tuple[int, ...], meaning: str) -> Array:
    """Reads a vector or a matrix. `meaning` goes in the hint, as in "a row for each state"."""
    value = options[option]
    wanted = f"{' by '.join(map(str, shape))} {'number' if shape == (1,) else 'numbers'}"
    rows = value if type(value) is list else []
    for place, row in enumerate(rows):
        cells = [row] if len(shape) == 1 else row if type(row) is list and len(row) == shape[1] else [None]
        if not all(isinstance(cell, float) for cell in cells):
            raise ModelError(f"{option} needs {wanted}", f"It has {meaning}.", option, place)
    if len(rows) != shape[0]:
        raise ModelError(f"{option} needs {wanted}", f"It has {meaning}.", option)
    return np.array(rows, float)


def distribution_error(row: Array) -> str | None:
    """Returns why these numbers are not probabilities that sum to about 1, or None."""
    if not ((row >= 0) & (row <= 1 + ROUNDING)).all():
        return "a probability is from 0 to 1"
    return None if is_one(row.sum()) else f"these probabilities sum to {row.sum():.6g}, not 1"


def is_one(total: float) -> bool:
    """Whether a sum of probabilities is 1, allowing for rounding."""
    return abs(total - 1) <= ROUNDING + 1e-12


def probabilities(options: Mapping[str, Literal], option: str, shape: tuple[int, ...], meaning: str) -> Array:
    """Reads a vector or a matrix, as `numbers` does, in which each row sums to 1."""
    matrix = numbers(options, option, shape, meaning)
    for place, row in enumerate(np.atleast_2d(matrix)):
        if error := distribution_error(row):
            raise ModelError(error, "Correct them.", option, place if len(shape) > 1 else None)
    return normalised(matrix)
