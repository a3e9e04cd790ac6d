"""Reads the target column as one or more series, for the models over time."""

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.temporal import Steps
from expert.beliefs.training_data.columns import Column, Labels, Numbers
from expert.errors import ExpertError
from expert.learning.dataset import Dataset
from expert.learning.writing import INDENT, declare_attribute, round_beside

_LARGEST = 1e100


def target_of(dataset: Dataset) -> tuple[str, Column]:
    if dataset.target is None:
        raise ExpertError("a model over time needs a target: the column of observations")
    return dataset.target, dataset.columns[dataset.target]


def observations(name: str, column: Labels | Numbers) -> Array:
    """Returns the numbers or the symbols' codes, with NaN for a gap. Refuses a column that never varies."""
    values = _as_numbers(column)
    known = values[~np.isnan(values)]
    if not len(known) or (known == known[0]).all():
        what = "only one value" if len(known) else "no values"
        raise ExpertError(f"{name} has {what}, so there is nothing to learn about how it changes")
    if not 1 / _LARGEST < abs(known).max() < _LARGEST:
        raise ExpertError(f"the numbers in {name} are too large or too small to square. Use other units.")
    return values


def split(dataset: Dataset, values: Array, by: str | None) -> list[Array]:
    """Returns a series for each value of the column `by`, in the order of the rows."""
    if by is None:
        return [values]
    column = dataset.columns[by]
    assert isinstance(column, Labels)
    keys = _as_numbers(column)
    for row in np.flatnonzero(np.isnan(keys)):
        where = f"row {row + 1}" if dataset.lines is None else f"line {dataset.lines[row]}"
        raise ExpertError(f"{where} of {dataset.source} has no {by}. Say which sequence it belongs to.")
    order = np.argsort(keys, kind="stable")
    series = np.split(values[order], np.flatnonzero(np.diff(keys[order])) + 1)
    if len(series) == len(values):
        raise ExpertError(f"each {by} has only one row, so no step follows another")
    return series


def padded_blocks(series: list[Array]) -> list[Steps]:
    """Groups series of similar length into padded arrays, so that padding at most doubles the memory."""
    groups: dict[int, list[Array]] = {}
    for each in series:
        groups.setdefault(len(each).bit_length(), []).append(each)
    found = []
    for group in groups.values():
        lengths = np.array(list(map(len, group)), np.intp)
        values = np.full((len(group), lengths.max(), 1), np.nan)
        values[np.arange(lengths.max()) < lengths[:, None], 0] = np.concatenate(group)
        found.append(Steps(values, lengths))
    return found


def extent(series: list[Array]) -> str:
    values = np.concatenate(series)
    gaps = int(np.isnan(values).sum())
    text = f"{len(values):,} steps"
    if len(series) > 1:
        text += f" in {len(series):,} sequences"
    return f"{text}, with {gaps:,} missing" if gaps else text


def series_attribute(dataset: Dataset, name: str, column: Column) -> str:
    declared = declare_attribute(dataset, name, column, is_series=True)
    return f'{declared}\n{INDENT}help "Give each step from first to last, between commas, with ? for a gap."'


def format_location(value: float, spread: float) -> str:
    """Formats a number to the sixth significant digit of `spread`, however large the number is."""
    return f"{round_beside(value, spread):.15g}"


def _as_numbers(column: Labels | Numbers) -> Array:
    if isinstance(column, Numbers):
        return np.asarray(column.values, float)
    return np.where(column.codes < len(column.states), column.codes, np.nan)
