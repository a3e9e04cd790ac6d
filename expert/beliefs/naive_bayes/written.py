"""Reads a model whose probabilities, or counts, are written out in its options."""

import math

import numpy as np

from expert.beliefs.distributions import Array, normalised
from expert.beliefs.interface import Variable
from expert.beliefs.naive_bayes.counting import Smoothing
from expert.beliefs.naive_bayes.parameters import Bins, Categories, Feature, Gaussian, Parameters, Words
from expert.beliefs.options import distribution_error, repeated
from expert.beliefs.specification import Form, Grid, Literal, ModelError, Specification
from expert.beliefs.training_data.columns import read_number
from expert.beliefs.words import words_in
from expert.util.text import fold, listing

_MOST_COUNTED = 1e15


def written(specification: Specification, target: str) -> Parameters:
    options = {
        name: value
        for name, value in specification.options.items()
        if not (fold(name) == "target" and isinstance(value, str))
    }
    own = next((name for name in options if fold(name) == fold(target)), None)
    if own is None:
        hint = f'Train the model with `from "file.csv"` or `data`, or write, say: {target} = [a: 0.4, b: 0.6]'
        raise ModelError(f"nothing gives the probabilities of {target}", hint, "target")
    prior, smoothing = options.pop(own), None
    if isinstance(prior, Form) and fold(prior.name) == "counts":
        prior, smoothing = prior.arguments, _smoothing(options)
    classes, shares = _prior(own, prior, smoothing is not None)
    parser = _FeatureParser(target, classes, smoothing is not None)
    features = {
        name: parser.feature(name, grid, specification.declared(name)) for name, grid in options.items()
    }
    parameters = Parameters(target, classes, shares, features)
    return parameters if smoothing is None else smoothing.applied(parameters)


def _smoothing(options: dict[str, Literal]) -> Smoothing:
    name = next((name for name in options if fold(name) == "smoothing"), "")
    if not name or isinstance(options[name], Grid):
        return Smoothing()
    value = options.pop(name)
    given = value if isinstance(value, dict) else {"values": value, "words": value}
    match {"values": 1.0, "words": 1.0} | {fold(key): each for key, each in given.items()}:
        case {"values": float(each), "words": float(words), **others} if not others:
            if 0 <= each <= _MOST_COUNTED and 0 <= words <= _MOST_COUNTED:
                return Smoothing(each, words=words)
    hint = "Write, say, smoothing = 1, or smoothing = [values: 0.1, words: 1]"
    raise ModelError("smoothing is a number of imagined rows, 0 or more", hint, name)


def _prior(name: str, value: Literal, is_counted: bool) -> tuple[tuple[str, ...], Array]:
    if isinstance(value, float):
        value = {"yes": value, "no": 1 - value}
    if not (isinstance(value, dict) and len(value) > 1 and all(isinstance(p, float) for p in value.values())):
        hint = f"Write, say, {name} = [a: 0.4, b: 0.6], or {name} = 0.1 for yes and no."
        hint = f"Write, say: {name} = counts(a: 40, b: 60)" if is_counted else hint
        what = "count" if is_counted else "probability"
        raise ModelError(f"{name} needs a {what} for each of two or more values", hint, name)
    numbers = _checked(name, np.array(list(value.values())), None, is_counted)
    if not numbers.any():
        raise ModelError(f"every count of {name} is 0", "Count some cases.", name)
    return _states(name, list(value)), numbers


def _states(name: str, states: list[str]) -> tuple[str, ...]:
    if not all(states) or repeated(states):
        raise ModelError(f"a value of {name} is blank or repeated", "Give each its own name.", name)
    return tuple(states)


def _checked(name: str, numbers: Array, row: int | None, is_counted: bool) -> Array:
    """Checks counts, or checks probabilities and scales them to sum to exactly 1."""
    if is_counted:
        if not 0 <= numbers.min(initial=0) <= numbers.max(initial=0) <= _MOST_COUNTED:
            raise ModelError(f"a count is from 0 to {_MOST_COUNTED:g}", "Correct it.", name, row)
        return numbers
    if error := distribution_error(numbers):
        raise ModelError(error, "Correct them.", name, row)
    return normalised(numbers)


def _numbers(name: str, cells: list[str], row: int) -> list[float]:
    numbers = list(map(read_number, cells))
    for cell, number in zip(cells, numbers, strict=True):
        if math.isnan(number):
            raise ModelError(f"{cell!r} is not a number", "Write it like 0.25.", name, row)
    return numbers


def _edges(name: str, ranges: tuple[str, ...]) -> Array:
    ends = np.array([[read_number(end.strip()) for end in each.partition("..")[::2]] for each in ranges])
    if not ((ends[:, 0] < ends[:, 1]).all() and (ends[1:, 0] == ends[:-1, 1]).all()):
        hint = "Write, say, | 0..5 | 5..20 |, where each starts at the end of the last."
        raise ModelError(f"{name} is a number, so its columns are mean and sd, or ranges", hint, name)
    return np.append(ends[:, 0], ends[-1, 1])


class _FeatureParser:
    def __init__(self, target: str, classes: tuple[str, ...], is_counted: bool) -> None:
        self.target, self.classes, self.is_counted = target, classes, is_counted

    def feature(self, name: str, grid: Literal, declared: Variable | None) -> Feature:
        target, classes = self.target, self.classes
        if declared and declared.is_text:
            return self._words(name, grid)
        if not (isinstance(grid, Grid) and len(grid.headings) > 1 and fold(grid.headings[0]) == fold(target)):
            hint = f"Its columns are {target} and then each of its values, or mean and sd."
            if isinstance(grid, Grid) and fold(grid.headings[0]) == "word":
                hint = f"For a table of words, declare: attribute {name}: text"
            raise ModelError(f"in a model that is written out, {name} must be a feature's table", hint, name)
        states = _states(name, grid.headings[1:])
        columns = list(map(fold, states))
        if is_lone_yes := columns == ["yes"] and not self.is_counted:
            states = "yes", "no"
        is_normal = sorted(columns) == ["mean", "sd"] and not (declared and declared.states)
        rows: dict[str, Array] = {}
        known = set(map(fold, classes))
        for row, (label, *cells) in enumerate(grid.rows):
            if fold(label) in rows:
                raise ModelError(f"{label} has a row already", "Remove one.", name, row)
            if fold(label) not in known:
                raise ModelError(
                    f"{label} is not a value of {target}", f"Write {listing(classes)}.", name, row
                )
            numbers = np.array(_numbers(name, cells, row))
            if is_normal and numbers[columns.index("sd")] <= 0:
                raise ModelError("sd must be more than 0", "Correct it.", name, row)
            if is_lone_yes:
                numbers = np.array([numbers[0], 1 - numbers[0]])
            rows[fold(label)] = numbers if is_normal else _checked(name, numbers, row, self.is_counted)
        if missing := [each for each in classes if fold(each) not in rows]:
            hint = f"Give each value of {target} one."
            raise ModelError(f"{name} has no row for {listing(missing)}", hint, name)
        matrix = np.array([rows[fold(each)] for each in classes])
        if is_normal:
            return Gaussian(matrix[:, columns.index("mean")], matrix[:, columns.index("sd")])
        if declared and not declared.states and any(".." in each for each in states):
            return Bins(_edges(name, states), matrix)
        return Categories(states, matrix)

    def _words(self, name: str, grid: Literal) -> Words:
        """Reads a text's word counts. Unlike other features, it has the classes as its columns."""
        columns, classes = list(map(fold, grid.headings[1:])) if isinstance(grid, Grid) else [], self.classes
        if not (self.is_counted and isinstance(grid, Grid) and sorted(columns) == sorted(map(fold, classes))):
            hint = f"Head it with word, {listing(classes, 'and')}, and write {self.target} = counts(…)."
            raise ModelError(f"{name} is a text, so it needs a table that counts words", hint, name)
        rows: dict[str, list[float]] = {}
        for row, (word, *cells) in enumerate(grid.rows):
            if words_in(word) != [fold(word)]:
                raise ModelError(f"{word!r} is not one word", "A word is letters, digits and _.", name, row)
            if fold(word) in rows:
                raise ModelError(f"{word} has a row already", "Remove one.", name, row)
            numbers = rows[fold(word)] = _numbers(name, cells, row)
            if not 0 <= min(numbers) <= max(numbers) <= _MOST_COUNTED:
                _checked(name, np.array(numbers), row, is_counted=True)
        matrix = np.array(list(rows.values())).reshape(-1, len(classes)).T
        return Words(tuple(rows), matrix[[columns.index(fold(each)) for each in classes]])
