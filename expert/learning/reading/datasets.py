"""Reads a table to learn from, and leaves out the columns that can teach nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from expert.batch.read.headings import results_beside
from expert.beliefs.training_data.column_parser import (
    NAMES_AN_ID,
    AmbiguousColumn,
    ColumnParser,
    only_labelled,
)
from expert.beliefs.training_data.columns import Cells, Column, Labels, Numbers, Raw, Texts, read_number
from expert.errors import ExpertError
from expert.io.cells import Notation, one_line
from expert.io.cells.dates import written_date
from expert.learning.dataset import FIRST_DAY, Dataset
from expert.learning.naming import unused
from expert.learning.reading.recognising import as_yes_no, has_dates, has_names
from expert.learning.reading.sources import TrainingSource, open_source
from expert.learning.settings import CLASSIFIERS
from expert.learning.writing import counted
from expert.util.text import as_name, fold, listing

_FEWEST_IDS = 10


def read_dataset(
    table: Any,
    target: str | None,
    headings: Sequence[str] | None = None,
    *,
    kind: str = "naive_bayes",
    types: Mapping[str, Sequence[str]] = {},
    missing: Sequence[str] = (),
    sequence: str | None = None,
    notation: Notation | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Reads past cases. `types` lists the columns under `ignore`, `categories`, `numbers` and `texts`."""
    source = open_source(table, target, headings, notation or Notation(), sheet)
    target, stated = None if target is None else source.column(target, "target"), _stated_types(source, types)
    if (own := stated.get(target or "")) == "ignore" or (kind in CLASSIFIERS and own in ("numbers", "texts")):
        raise ExpertError(f"the target {target} cannot be in --{own} with --kind {kind}.")
    if target:
        _refuse_conclusions(source, target, stated)
    markers = {one_line(each) for each in missing}
    readers = {name: ColumnParser(source, name, frozenset(map(fold, markers))) for name in source.names}
    if kind in CLASSIFIERS or target is None:
        dataset = _classification_dataset(source, readers, target, stated, 1 if kind == "bayes_net" else 2)
    else:
        dataset = _sequence_dataset(source, readers, target, stated, kind, sequence)
    markers.update(*(readers[dataset.dated.get(name, name)].markers for name in dataset.columns))
    markers -= {"", "?"}
    columns = {name: _unmarked(column, set(map(fold, markers))) for name, column in dataset.columns.items()}
    notes = dataset.notes
    if source.reading and not headings:
        notes += _notes_on_headings(dataset)
    if kind in CLASSIFIERS:
        notes += _notes_on_classes(dataset)
    skipped = source.reading.repeated.note if source.reading else ""
    return replace(dataset, columns=columns, notes=notes, markers=tuple(sorted(markers)), skipped=skipped)


def _refuse_conclusions(source: TrainingSource, target: str, stated: Mapping[str, str]) -> None:
    heading = source.headings[source.names.index(target)].strip()
    added, kept = results_beside(heading, source.headings), f"{heading}_input"
    if added and stated.get(source.find(kept) or "") != "ignore":
        hint = (
            f"For the right answers, use: {source.option('target', kept)} {source.option('ignore', *added)}"
        )
        raise source.error(None, f"the column {heading} holds what `expert run` concluded", hint)


def _unmarked(column: Column, markers: set[str]) -> Column:
    """Blanks the cells of a text column that are missing-value markers, as `expert run` will."""
    if not markers or not isinstance(column, Texts):
        return column
    return Texts(["" if fold(text) in markers else text for text in column.texts])


def _notes_on_headings(dataset: Dataset) -> tuple[str, ...]:
    """Returns a note if the target's heading is also one of its values, as when a file has no headings."""
    target = dataset.target or ""
    column, heading = dataset.columns.get(target), dataset.headings.get(target, "")
    if not isinstance(column, Labels) or fold(heading.strip()) not in map(fold, column.states):
        return ()
    return (
        f"The heading {heading} is also a value in its column. "
        "If the file has no headings, name its columns with --columns.",
    )


def _notes_on_classes(dataset: Dataset) -> tuple[str, ...]:
    states = getattr(dataset.columns.get(dataset.target or ""), "states", ())
    if len(states) <= _FEWEST_IDS or np.isnan(list(map(read_number, states))).any():
        return ()
    return (
        f"Each of the {len(states)} numbers in {dataset.target} is a class of its own. "
        "If it is a measurement, put it in a few bands first.",
    )


def _stated_types(source: TrainingSource, types: Mapping[str, Sequence[str]]) -> dict[str, str]:
    stated: dict[str, str] = {}
    for flag, listed in types.items():
        for item in listed:
            for wanted in [item] if source.find(item) else item.split(","):
                if stated.setdefault(name := source.column(wanted, flag), flag) != flag:
                    raise ExpertError(f"{name} is in both --{stated[name]} and --{flag}. Keep one.")
    return stated


def _raw_columns(source: TrainingSource, stated: Mapping[str, str]) -> dict[str, Raw]:
    raws = source.columns(stated)
    return {
        name: raw
        for place, (name, raw) in enumerate(zip(source.names, raws, strict=True))
        if raw is not None and stated.get(name) != "ignore" and not source.is_blank(place, raw)
    }


def _dataset(source: TrainingSource, target: str | None, columns: dict[str, Column], size: int) -> Dataset:
    headings = dict(zip(source.names, source.headings, strict=True))
    lines = np.array(source.places, np.intp) if source.reading else None
    own = {name: headings[name] for name in columns}
    claims = Counter(fold(as_name(each)) for each in source.headings)
    namesakes = frozenset(name for name in columns if claims[fold(name)] > 1)
    return Dataset(source.title, target, columns, own, size, lines=lines, ambiguous_names=namesakes)


def _size(raws: Mapping[str, Raw]) -> int:
    return next((len(raw.codes if isinstance(raw, Cells) else raw) for raw in raws.values()), 0)


def _classification_dataset(
    source: TrainingSource,
    readers: Mapping[str, ColumnParser],
    target: str | None,
    stated: Mapping[str, str],
    fewest: int,
) -> Dataset:
    """Returns the labelled rows, in the columns that have at least `fewest` distinct values."""
    raws = _raw_columns(source, {**stated, target: "categories"} if target else stated)
    labels = _classes(readers[target], cast(Cells, raws[target]), target in stated) if target else None
    labelled = labels.codes < len(labels.states) if labels else np.ones(_size(raws), bool)
    columns, left_out = dict[str, Column](), dict[str, str]()
    for name, raw in raws.items():
        if labels and name == target:
            columns[name] = labels
            continue
        try:
            columns[name] = _feature(readers[name], only_labelled(raw, labelled), stated.get(name), fewest)
        except AmbiguousColumn as ambiguity:
            left_out[name] = _why_left_out(readers[name], raw, ambiguity)
    if len(columns) <= bool(target):
        reasons = " ".join(f"{name} is left out: {reason}." for name, reason in left_out.items())
        raise source.error(None, "there is no column to learn from", reasons or "Add some.")
    dataset = replace(_dataset(source, target, columns, len(labelled)), left_out=left_out)
    dataset = _with_days(dataset, [name for name in columns if _counts_days(raws[name], stated.get(name))])
    if labelled.all():
        return dataset
    note = f"Left out {counted(int(np.count_nonzero(~labelled)), 'row')} with no {target}."
    return replace(dataset.rows(np.flatnonzero(labelled)), notes=(note,))


def _why_left_out(reader: ColumnParser, raw: Raw, ambiguity: AmbiguousColumn) -> str:
    reason = f"it {ambiguity.problem}"
    if flags := [reader.dataset.option(each, reader.name) for each in ambiguity.options if each != "ignore"]:
        return f"{reason} (to keep it, add {listing(flags)})"
    cells = {fold(cell.strip()) for cell in raw.distinct} if isinstance(raw, Cells) else set()
    numbers = np.array(list(map(read_number, cells))) if isinstance(raw, Cells) else raw
    found = [each for each in sorted(reader.missing) if each in cells or (numbers == read_number(each)).any()]
    return f"{reason}, because --missing takes out {listing(found, 'and')}" if found else reason


def _classes(reader: ColumnParser, cells: Cells, is_stated: bool) -> Labels:
    source, name = reader.dataset, reader.name
    try:
        labels = reader.labels(cells, ()) if is_stated else as_yes_no(reader.plain_labels(cells))
    except AmbiguousColumn as ambiguity:
        hint = f"A target is a few classes that recur. If these are, add: {source.option('categories', name)}"
        raise source.error(None, f"the target {name} {ambiguity.problem}", hint) from None
    seen = [
        labels.states[code] for code in np.flatnonzero(np.bincount(labels.codes)) if code < len(labels.states)
    ]
    if len(seen) < 2:
        problem = f"{name} is {seen[0]} in every row" if seen else f"no row has a value for {name}"
        raise source.error(None, problem, "There must be rows of two or more classes to tell apart.")
    return labels


def _counts_days(raw: Raw, stated: str | None) -> bool:
    """Whether the column is dates that `--numbers` turns into days. 20240301 is read as a number instead."""
    is_written = stated == "numbers" and isinstance(raw, Cells) and any(map(written_date, raw.distinct))
    return is_written and has_dates(raw)


def _with_days(dataset: Dataset, dates: Sequence[str]) -> Dataset:
    """Renames each column of dates to a number of days, which a formula works out from the date."""
    taken = dataset.names
    names = {name: name for name in dataset.columns} | {name: unused(f"{name}_days", taken) for name in dates}
    return replace(
        dataset,
        columns={names[name]: column for name, column in dataset.columns.items()},
        headings={names[name]: heading for name, heading in dataset.headings.items()},
        dated={names[name]: name for name in dates},
    )


def _feature(reader: ColumnParser, raw: Raw, stated: str | None, fewest: int) -> Column:
    """Returns the typed column, or raises the reason to leave it out."""
    if not stated and has_dates(raw):
        raise AmbiguousColumn("holds dates, which new cases may not share", "numbers", "categories")
    if isinstance(raw, Cells) and _counts_days(raw, stated):
        column: Column = Numbers((reader.dates(raw) - np.datetime64(FIRST_DAY)) / np.timedelta64(1, "D"))
    else:
        column = reader.typed(raw, stated)
    if not stated and isinstance(column, Texts) and has_names(column):
        raise AmbiguousColumn("looks like names that only identify something", "texts")
    if isinstance(column, Labels):
        column = column if stated else as_yes_no(column)
        variety = len(column.states)
        if not stated and variety > _FEWEST_IDS and NAMES_AN_ID(reader.name):
            raise AmbiguousColumn("looks like a code that only identifies something", "categories")
    elif isinstance(column, Numbers):
        present = column.values[~np.isnan(column.values)]
        variety = len(present) and 1 + int((present != present[0]).any())
    else:
        variety = len(set(column.texts) - {""})
    if variety < fewest:
        raise AmbiguousColumn("has the same value in every row that has one" if variety else "has no values")
    return column


def _sequence_dataset(
    source: TrainingSource,
    readers: Mapping[str, ColumnParser],
    target: str,
    stated: Mapping[str, str],
    kind: str,
    sequence: str | None,
) -> Dataset:
    """Returns only the target and the sequence columns. Every row is a step, so none is left out."""
    own = stated.get(target) or ("numbers" if kind == "kalman" else None)
    wanted = {source.column(sequence, "sequence"): "categories"} if sequence is not None else {}
    if target in wanted:
        raise ExpertError(f"{target} cannot be both the --target and the --sequence.")
    others = {name: "ignore" for name in source.names if name != target}
    raws = _raw_columns(source, others | wanted | ({target: own} if own else {}))
    columns: dict[str, Column] = {}
    for name, raw in raws.items():
        try:
            columns[name] = readers[name].typed(raw, wanted.get(name, own))
        except AmbiguousColumn as ambiguity:
            # Observations may well rise from row to row, and a chain may be learned from a list of names.
            usable = ["numbers", "texts"] if kind == "markov" else ["numbers"]
            if not ambiguity.options[1:]:
                raise source.error(None, f"the column {name} {ambiguity.problem}", "Add some.") from None
            if not (option := next((each for each in ambiguity.options if each in usable), None)):
                raise readers[name].refusal(AmbiguousColumn(ambiguity.problem, "categories")) from None
            columns[name] = readers[name].typed(raw, option)
    dataset = _dataset(source, target, columns, _size(raws))
    return _with_blank_lines(dataset, target) if len(source.names) == 1 else dataset


def _with_blank_lines(dataset: Dataset, name: str) -> Dataset:
    """Makes the blank lines of a one-column file missing values, unless it is double-spaced."""
    column, lines = dataset.columns[name], dataset.lines
    if isinstance(column, Texts) or lines is None or 1 not in np.diff(lines):
        return dataset
    steps, size = lines - lines[0], int(lines[-1] - lines[0]) + 1
    cells, gap = (column.codes, len(column.states)) if isinstance(column, Labels) else (column.values, np.nan)
    spread = np.full(size, gap)
    spread[steps] = cells
    column = Labels(column.states, spread) if isinstance(column, Labels) else Numbers(spread)
    return replace(dataset, columns={name: column}, size=size, lines=lines[0] + np.arange(size))
