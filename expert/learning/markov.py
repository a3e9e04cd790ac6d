"""Learns a Markov chain from a column of texts or of symbols."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from expert.beliefs.markov.units import (
    GAP,
    HIGHEST_ORDER,
    LETTERS,
    MARKS,
    SYMBOLS,
    UNITS,
    USUAL_ORDER,
    WORDS,
    Ngram,
    count_ngrams,
    count_texts,
)
from expert.beliefs.training_data.columns import Column, Labels, Numbers, Texts
from expert.errors import ExpertError
from expert.learning import sequences
from expert.learning.dataset import Dataset
from expert.learning.draft import Draft
from expert.learning.settings import Settings
from expert.learning.writing import (
    INDENT,
    declare_attribute,
    format_grid,
    format_name,
    format_number,
    model_name,
)
from expert.util.text import fold, listing
from expert.values import show_value

_FEW, _WIDE = 20, 14


def learn(dataset: Dataset, settings: Settings) -> Draft:
    name, column = sequences.target_of(dataset)
    column = _labelled(name, column) if isinstance(column, Numbers) else column
    texts = (
        column.texts
        if isinstance(column, Texts)
        else np.array([*column.states, ""], object)[column.codes].tolist()
    )
    units = settings.units or _usual_units(column, texts)
    if units not in UNITS:
        raise ExpertError(f"the units are {listing(UNITS)}, not {units}")
    order = USUAL_ORDER[units] if settings.order is None else settings.order
    if not 0 <= order <= HIGHEST_ORDER:
        raise ExpertError(f"the order is from 0 to {HIGHEST_ORDER}, not {order}")
    smoothing = 1.0 if settings.smoothing is None else settings.smoothing
    settings.progress(f"Counting {units}")
    if units == SYMBOLS:
        counts, extent = _count_symbols(dataset, name, column, order, settings.sequence)
        declaration, variable = sequences.series_attribute(dataset, name, column), "observations"
    elif settings.sequence is not None:
        raise ExpertError(
            f"each text in {name} is a sequence of {units} by itself, so leave out the sequence"
        )
    else:
        counts, extent = count_texts(texts, units, order), f"{sum(map(bool, texts)):,} texts"
        declaration, variable = declare_attribute(dataset, name, Texts(texts)), "text"
        declaration += f'\n{INDENT}help "Give the beginning of one, to see what may come next."'
    if not counts:
        raise ExpertError(f"{name} has no {units} to learn from")
    model = model_name(dataset, "chain")
    return Draft(
        f"{declaration}\n\ngoal {model}.next\n\nmodel {model}: markov\n{INDENT}units = {units}\n"
        f"{INDENT}smoothing = {format_number(smoothing)}\n{INDENT}given {variable} = {name}\n"
        f"{INDENT}counts =\n{_counts_grid(counts, order)}\n",
        [f"A chain of order {order} over the {units} of {extent}."],
    )


def _labelled(name: str, column: Numbers) -> Labels:
    """Returns a column of whole numbers, such as the throws of a die, as symbols."""
    known = np.unique(column.values[~np.isnan(column.values)])
    if (known != np.rint(known)).any() or len(known) > max(_FEW, len(column.values) / 10):
        raise ExpertError(f"{name} holds measurements, not symbols or texts. Try --kind hmm or kalman.")
    return Labels(tuple(map(show_value, known.tolist())), known.searchsorted(column.values))


def _usual_units(column: Column, texts: Sequence[str]) -> str:
    """Chooses the units. Values that seldom come twice, such as names, are texts and not symbols."""
    known = [text for text in texts if text]
    if isinstance(column, Labels) and len(column.states) <= max(_FEW, len(known) / 2):
        return SYMBOLS
    return WORDS if 2 * sum(" " in text.strip() for text in known) > len(known) else LETTERS


def _count_symbols(
    dataset: Dataset, name: str, column: Labels | Texts, order: int, by: str | None
) -> tuple[Counter[Ngram], str]:
    if isinstance(column, Texts):
        raise ExpertError(f"{name} holds texts, so its units are letters or words")
    for mark in set(MARKS).intersection(map(fold, column.states)):
        raise ExpertError(f"{name} has the value {mark}, which a markov model keeps for itself. Rename it.")
    series = sequences.split(dataset, sequences.observations(name, column), by)
    spelt = np.array([*column.states, GAP], object)
    found = (spelt[np.nan_to_num(each, nan=-1).astype(np.intp)].tolist() for each in series)
    return count_ngrams(found, order), sequences.extent(series)


def _counts_grid(counts: Counter[Ngram], order: int) -> str:
    cells = {unit: format_name(unit) for unit in {unit for run in counts for unit in run}}
    headings = [*(f"{back} before" for back in range(order, 0, -1)), "next", "count"]
    ranked = sorted(counts.items(), key=lambda item: (item[0][:-1], -item[1], item[0][-1]))
    rows = [headings, *([*map(cells.__getitem__, run), str(count)] for run, count in ranked)]
    # The rare long words go last, so that they do not widen every row.
    narrow, wide = ([row for row in rows if (max(map(len, row)) > _WIDE) == side] for side in (False, True))
    return "\n".join(format_grid(part) for part in (narrow, wide) if part)
