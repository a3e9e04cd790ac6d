"""Writes a naive Bayes model as the counts that it is made of."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from expert.beliefs.naive_bayes.counting import count
from expert.beliefs.naive_bayes.parameters import Bins, Categories, Feature, Gaussian, Parameters, Words
from expert.beliefs.training_data.columns import Column, Labels, Numbers
from expert.learning.dataset import Dataset
from expert.learning.draft import Draft
from expert.learning.naming import unused
from expert.learning.settings import Settings
from expert.learning.writing import (
    INDENT,
    declare_attribute,
    format_exact,
    format_grid,
    format_name,
    format_option,
    model_name,
    round_beside,
)
from expert.util.text import fold

_OPTIONS = ("target", "smoothing", "data")
_SMOOTHINGS = (1, 0.3, 0.1, 0.03, 0.01)
_MOST_SCORES = 20_000


def learn(dataset: Dataset, settings: Settings) -> Draft:
    target, labels = dataset.target or "", dataset.labels("naive Bayes")
    columns = {
        name: column._replace(bins=settings.bins) if isinstance(column, Numbers) else column
        for name, column in dataset.features.items()
    }
    counted, model = count(target, labels, columns), model_name(dataset, "learned")
    lines = [declare_attribute(dataset, name, column) for name, column in columns.items()]
    lines += ["", f"goal {target}", "", f"model {model}: naive_bayes"]
    if fold(target) != "target":
        lines.append(f"{INDENT}target = {format_name(target)}")
    lines.append(f"{INDENT}{format_name(target)} = counts(")
    lines += [
        f"{INDENT * 2}{format_name(each)}: {n:.0f},"
        for each, n in zip(labels.states, counted.prior, strict=True)
    ]
    setting = "Smoothing" if target == "smoothing" else "smoothing"
    lines += [f"{INDENT})", f"{INDENT}{setting} = {_smoothing(counted, labels, columns, settings)}", ""]
    renamed, taken = [], {*dataset.names, *_OPTIONS}
    for name, feature in counted.features.items():
        if isinstance(feature, Gaussian) and not feature.sds.all():
            continue  # It never varies.
        variable = unused(name, taken) if fold(name) in _OPTIONS else name
        if variable != name:
            renamed.append(f"{INDENT}given {variable} = {name}")
        lines += [f"{INDENT}{format_option(variable)} =", format_grid(_rows(feature, counted)), ""]
    return Draft("\n".join([*lines, *renamed, f"{INDENT}given all"]) + "\n", model=model)


def _smoothing(counted: Parameters, labels: Labels, columns: Mapping[str, Column], settings: Settings) -> str:
    if settings.smoothing is not None:
        return format_exact(settings.smoothing)
    best = _best_smoothing(counted, labels, columns)
    has_words = any(isinstance(each, Words) for each in counted.features.values())
    return f"[values: {best:g}, words: 1]" if has_words and best != 1 else f"{best:g}"


def _best_smoothing(counted: Parameters, labels: Labels, columns: Mapping[str, Column]) -> float:
    """Returns the smoothing with the best leave-one-out Brier score, on the categorical features."""
    rows = np.flatnonzero(labels.codes < len(labels.states))
    rows = rows[:: 1 + len(rows) * len(labels.states) // _MOST_SCORES]
    is_own = labels.codes[rows] == np.arange(len(labels.states))[:, None]
    amounts = np.array(_SMOOTHINGS)[:, None, None]
    scores = np.log(counted.prior[:, None] - is_own + 1e-9) + 0 * amounts
    classes, own = labels.codes[rows], np.zeros((len(amounts), len(rows)))
    for name, column in columns.items():
        if isinstance(column, Labels) and isinstance(feature := counted.features[name], Categories):
            counts, codes = feature.probabilities, column.codes[rows]
            totals = counts.sum(1, keepdims=True)
            # A last column stands for a missing value. A row does not count toward its own class.
            logs = np.zeros((2, len(amounts), len(counts), counts.shape[1] + 1))
            for less in (0, 1):
                others = (totals - less).clip(0) + counts.shape[1] * amounts
                logs[less, ..., :-1] = np.log(((counts - less).clip(0) + amounts) / others)
            scores += logs[0].take(codes, 2)
            own += (logs[1] - logs[0])[:, classes, codes]
    scores[:, classes, np.arange(len(rows))] += own
    shares = np.exp(scores - np.logaddexp.reduce(scores, 1, keepdims=True))
    return _SMOOTHINGS[((shares - is_own) ** 2).sum((1, 2)).round(9).argmin()]


def _rows(feature: Feature, counted: Parameters) -> list[list[str]]:
    classes = list(map(format_name, counted.classes))
    if isinstance(feature, Gaussian):
        headings, normals = ["mean", "sd"], zip(feature.means.tolist(), feature.sds.tolist(), strict=True)
        cells = [[format_exact(round_beside(each, sd)) for each in (mean, sd)] for mean, sd in normals]
    elif isinstance(feature, Categories | Bins):
        cells = [list(map(str, row)) for row in feature.probabilities.astype(int).tolist()]
        if isinstance(feature, Categories):
            headings = list(map(format_name, feature.states))
        else:
            headings = list(map("..".join, pairwise(format_exact(_tidy(each)) for each in feature.edges)))
    else:
        counts = zip(feature.vocabulary, feature.probabilities.T.astype(int).tolist(), strict=True)
        commonest = sorted(counts, key=lambda each: -sum(each[1]))
        return [["word", *classes], *([text, *map(str, row)] for text, row in commonest)]
    rows = ([each, *row] for each, row in zip(classes, cells, strict=True))
    return [[format_name(counted.target), *headings], *rows]


def _tidy(edge: float) -> float:
    """Rounds a bin's edge to 12 digits, if that only removes floating-point noise."""
    short = float(f"{edge:.12g}")
    return short if abs(short - edge) <= math.ulp(edge) else edge
