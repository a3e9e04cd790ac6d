"""Trains a model as its options say."""

from collections.abc import Mapping
from typing import cast

from expert.beliefs.naive_bayes.counting import Smoothing, learn
from expert.beliefs.naive_bayes.parameters import Parameters
from expert.beliefs.options import known_options, names
from expert.beliefs.specification import Grid, Literal, ModelError, Specification
from expert.beliefs.training_data.column_parser import AmbiguousColumn, ColumnParser, only_labelled
from expert.beliefs.training_data.columns import Cells, Column, Labels, Numbers
from expert.beliefs.training_data.dataset import Dataset, key_of
from expert.util.text import fold, listing, meant, suggesting
from expert.values import show_value

Options = Mapping[str, Literal]

_TYPES = ("numbers", "categories", "texts", "ignore")
_OPTIONS = ("target", "data", "columns", *_TYPES, "missing", "smoothing", "m", "p", "bins")
_MOST_BINS = 1000


def trained(specification: Specification, target: str) -> Parameters:
    options = known_options(specification, _OPTIONS)
    smoothing, dataset = _smoothing(options), _dataset(specification, options, target)
    target = _column(dataset, target, "target")
    types, states = _types(specification, options, dataset)
    if types.get(target, "categories") != "categories":
        hint = "It cannot be ignored, or be a number or a text."
        raise ModelError(f"the target {target} must be a column of categories", hint, "target")
    missing = frozenset(map(fold, names(options, "missing")) if "missing" in options else ())

    raws = dict(zip(dataset.names, dataset.columns(types | {target: "categories"}), strict=True))
    parser, cells = ColumnParser(dataset, target, missing), cast(Cells, raws[target])
    columns: dict[str, Column] = {}
    try:
        labels = (
            parser.labels(cells, states.get(target, ()))
            if target in types
            else parser.plain_labels(cells, "categories")
        )
        labelled = labels.codes < len(labels.states)
        if len(labels.states) < 2 or not labelled.any():
            raise dataset.error(None, f"{target} needs two or more values", "Add rows that have them.")
        for place, (name, raw) in enumerate(raws.items()):
            if raw is None or types.get(name) == "ignore" or name == target:
                continue
            parser, raw = ColumnParser(dataset, name, missing), only_labelled(raw, labelled)
            if name in types or not dataset.is_blank(place, raw):
                columns[name] = parser.typed(raw, types.get(name), states.get(name, ()))
    except AmbiguousColumn as doubt:
        raise parser.refusal(doubt) from None
    for name, column in columns.items():
        if isinstance(column, Labels):
            _check_states(dataset, options, name, len(column.states))
    return learn(target, labels, columns | _binned(options, dataset, columns), smoothing)


def _dataset(specification: Specification, options: Options, target: str) -> Dataset:
    if specification.file:
        if "data" in options:
            raise ModelError("this model has both a file and data", "Keep one.", "data")
        return Dataset(
            specification.file, target, names(options, "columns") if "columns" in options else None
        )
    if not isinstance(grid := options["data"], Grid):
        raise ModelError("data is a table", "Write its headings and rows between bars.", "data")
    if "columns" in options:
        raise ModelError("columns is for a file with no headings", "Remove it.", "columns")
    return Dataset(grid, target, None)


def _column(dataset: Dataset, name: str, option: str, row: int | None = None) -> str:
    for each in dataset.names:
        if fold(each) == key_of(name):
            return each
    near = meant(name, dataset.names)
    hint = suggesting(near, f"The columns are {listing(dataset.names, 'and')}.")
    raise ModelError(f"there is no column {name}", hint, option, row)


def _types(
    specification: Specification, options: Options, dataset: Dataset
) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
    """Returns the column types that options or attributes state, and each attribute's declared states."""
    types, states = dict[str, str](), dict[str, tuple[str, ...]]()
    for option in _TYPES:
        for row, listed in enumerate(names(options, option) if option in options else ()):
            if types.setdefault(name := _column(dataset, listed, option, row), option) != option:
                raise ModelError(f"{name} is in both {types[name]} and {option}", "Keep one.", option, row)
    for name in dataset.names:
        if types.get(name) != "ignore" and (declared := specification.declared(name)):
            own = "categories" if declared.states else "texts" if declared.is_text else "numbers"
            if types.setdefault(name, own) != own:
                hint = f"Its attribute makes it one of the {own}."
                raise ModelError(f"{name} cannot be among the {types[name]}", hint, types[name])
            states[name] = declared.states
    return types, states


def _amount(options: Options, option: str) -> float:
    value = options[option]
    if not (isinstance(value, float) and 0 <= value <= 1e12):
        raise ModelError(
            f"{option} is a number of imagined rows, 0 or more", f"Write, say: {option} = 1", option
        )
    return value


def _smoothing(options: Options) -> Smoothing:
    if "m" in options:
        if "smoothing" in options:
            raise ModelError("smoothing and m are two ways to do one thing", "Keep one.", "m")
        return Smoothing(0.0, _amount(options, "m"))
    if "p" in options:
        raise ModelError("p goes with m", "Add, say: m = 3", "p")
    return Smoothing(_amount(options, "smoothing")) if "smoothing" in options else Smoothing()


def _check_states(dataset: Dataset, options: Options, name: str, size: int) -> None:
    if not size:
        raise dataset.error(None, f"the column {name} has no values", f"Add ignore = [{name}]")
    # Any other p would give estimates that do not sum to 1.
    if (
        "p" in options
        and size > 1
        and not (isinstance(p := options["p"], float) and abs(p * size - 1) < 0.02)
    ):
        problem = (
            f"each of the {size} values of {name} cannot have a probability of {show_value(options['p'])}"
        )
        raise ModelError(problem, "Leave p out, and it is one over each column's number of values.", "p")


def _binned(options: Options, dataset: Dataset, columns: Mapping[str, Column]) -> dict[str, Column]:
    numbers = {name: column for name, column in columns.items() if isinstance(column, Numbers)}
    wanted, binned = options.get("bins", {}), dict[str, Column]()
    for listed, bins in wanted.items() if isinstance(wanted, dict) else [(None, wanted)]:
        if not (isinstance(bins, float) and 2 <= bins <= _MOST_BINS and bins.is_integer()):
            hint = "Write, say, bins = 5 for every number, or bins = [age: 5] for some."
            raise ModelError(f"bins is a whole number from 2 to {_MOST_BINS:,}", hint, "bins")
        for name in numbers if listed is None else [_column(dataset, listed, "bins")]:
            if name not in numbers:
                raise ModelError(f"{name} is not a column of numbers", "Only those have bins.", "bins")
            binned[name] = Numbers(numbers[name].values, int(bins))
    return binned
