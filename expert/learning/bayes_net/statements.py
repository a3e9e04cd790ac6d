"""Writes a learned network as the statements of a knowledge base."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.training_data.columns import Labels, Numbers
from expert.learning.bayes_net.variables import DiscreteColumn, Parents
from expert.learning.dataset import Dataset
from expert.learning.naming import unused
from expert.learning.writing import INDENT, declare_attribute, format_grid, format_name, format_number
from expert.util.text import fold
from expert.values import show_value

MODEL = "network"


def statements(
    dataset: Dataset, variables: Sequence[DiscreteColumn], parents: Parents, cpts: list[Array]
) -> str:
    taken = {*dataset.names, *(fold(each.name) for each in variables)}
    # In a model, `until` names an option, so a variable of that name is renamed.
    names = [unused(each.name, taken) if fold(each.name) == "until" else each.name for each in variables]
    inputs, bands, links = [], [], []
    for name, variable in zip(names, variables, strict=True):
        if variable.is_hidden or variable.name == dataset.target:
            continue
        is_number = variable.cuts is not None
        column = Numbers(np.empty(0)) if is_number else Labels(variable.states, np.empty(0, np.intp))
        inputs.append(declare_attribute(dataset, variable.name, column))
        source = unused(f"{variable.name}_band", taken) if is_number else variable.name
        if is_number:
            bands.append(_band(source, variable))
        link = f"{INDENT}given {format_name(name)}"
        links.append(link if source == name else f"{link} = {source}")
    goals = [name for name, each in zip(names, variables, strict=True) if dataset.target in (None, each.name)]
    nodes, known = [], set(map(fold, names))
    for name, variable, own, cpt in zip(names, variables, parents, cpts, strict=True):
        states = variable.states
        if own and fold(states[0]) in known and list(map(fold, states[1:])) == ["yes"]:
            # Or the headings would parse as a parent and a lone yes.
            states, cpt = states[::-1], cpt[..., ::-1]
        nodes.append(_node(name, states, {names[each]: variables[each].states for each in own}, cpt))
    targets = (name if name == dataset.target else f"{MODEL}.{format_name(name)}" for name in goals)
    model = "\n".join([f"model {MODEL}: bayes_net", *nodes, *links])
    parts = ["\n".join(inputs), *bands, "\n".join(f"goal {each}" for each in targets), model]
    return "\n\n".join(filter(None, parts)) + "\n"


def _band(name: str, variable: DiscreteColumn) -> str:
    ends, states = list(map(show_value, variable.cuts or ())), list(map(format_name, variable.states))
    tests = [*(f"< {end}" for end in ends), f">= {ends[-1]}" if ends else "known"]
    rows = [[variable.name, f"then {name}"], *zip(tests, states, strict=True)]
    return f"attribute {name}: one of {', '.join(states)}\ntable {name}s\n{format_grid(rows, 1)}"


def _node(name: str, states: tuple[str, ...], parents: dict[str, tuple[str, ...]], cpt: Array) -> str:
    rows = [list(map(format_number, row)) for row in cpt.reshape(-1, len(states)).tolist()]
    if not parents:
        pairs = (f"{format_name(state)}: {share}" for state, share in zip(states, rows[0], strict=True))
        return f"{INDENT}{format_name(name)} = [{', '.join(pairs)}]"
    conditions = product(*(list(map(format_name, own)) for own in parents.values()))
    lines = [[*condition, *row] for condition, row in zip(conditions, rows, strict=True)]
    # Unseen combinations share one wildcard row, unless a parent has a state spelt like the wildcard, `-`.
    even = [format_number(1 / len(states))] * len(states)
    if rows.count(even) > 1 and not any("-" in own for own in parents.values()):
        lines = [line for line, row in zip(lines, rows, strict=True) if row != even]
        lines.append([*"-" * len(parents), *even])
    headings = list(map(format_name, [*parents, *states]))
    return f"{INDENT}{format_name(name)} =\n{format_grid([headings, *lines])}"
