"""Chooses a network's variables and arrows, by search or from a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from expert.beliefs.bayes_net.network import Node
from expert.beliefs.distributions import Array
from expert.beliefs.training_data.columns import Labels, Numbers, Texts
from expert.beliefs.training_data.dataset import key_of
from expert.errors import ExpertError
from expert.learning.bayes_net.chow_liu import spanning_tree
from expert.learning.bayes_net.cpts import fit, network_of
from expert.learning.bayes_net.expectation import impute
from expert.learning.bayes_net.given import nodes_in
from expert.learning.bayes_net.hill_climbing import HillClimber
from expert.learning.bayes_net.limits import MOST_COLUMNS
from expert.learning.bayes_net.variables import DiscreteColumn, Parents, from_column, with_states
from expert.learning.dataset import Dataset
from expert.learning.settings import Settings
from expert.util.text import fold, listing

SEARCHES = ("tan", "hill_climbing")

_MAX_PARENTS = 4
_NOISE = 0.2
"""The weight of random noise in EM's initial CPTs at a hidden node. EM cannot leave uniform CPTs."""


class Structure(NamedTuple):
    variables: list[DiscreteColumn]
    parents: Parents
    notes: list[str]
    initial_cpts: dict[int, Array] | None = None


def found_structure(dataset: Dataset, method: str, prior: float, settings: Settings) -> Structure:
    """Searches for the arrows, by `tan` or `hill_climbing`."""
    if method == "tan" and dataset.target is None:
        raise ExpertError("the structure tan needs a target. Name one, or use hill_climbing.")
    columns, notes = _usable(dataset)
    if len(columns) > MOST_COLUMNS:
        raise ExpertError(
            f"a structure can be found for {MOST_COLUMNS} columns, and there are {len(columns)}."
        )
    variables = [from_column(name, column, settings.bins) for name, column in columns.items()]
    if constant := [each.name for each in variables if each.size < 2]:
        notes.append(f"Left out, for having only one value: {listing(constant, 'and')}.")
    variables = [each for each in variables if each.size > 1]
    # The target comes first, in the file and among equally good arrows.
    variables.sort(key=lambda each: each.name != dataset.target)
    if dataset.target is not None and dataset.target not in (each.name for each in variables):
        raise ExpertError(f"the target {dataset.target} needs two or more categories.")
    if len(variables) < 1 + (dataset.target is not None):
        raise ExpertError(
            "a network needs a column of categories or numbers that vary. For texts, use naive_bayes."
        )
    if method == "tan":
        notes.append("The arrows are those of tree-augmented naive Bayes.")
        return Structure(variables, spanning_tree(variables, 0), notes)
    parents = _climbed(variables, dataset.target is not None, prior, settings, notes)
    if dataset.target is not None and not parents[0] and not any(0 in own for own in parents):
        notes.append(f"No column tells enough of {dataset.target} to earn an arrow.")
    return Structure(variables, parents, notes)


def given_structure(dataset: Dataset, path: Path, settings: Settings) -> Structure:
    """Takes the arrows from a file, and matches its nodes to columns. A node with no column is hidden."""
    nodes, (columns, notes) = nodes_in(path), _usable(dataset)
    matches = _matches(nodes, {name: dataset.headings[name] for name in columns})
    if not matches or dataset.target not in (None, *matches.values()):
        lacking = dataset.target or f"any column of {dataset.source}"
        names = listing([node.name for node in nodes], "and")
        raise ExpertError(f"{path.name} has no node for {lacking}. Its nodes are {names}.")
    variables = []
    for node in nodes:
        if (name := matches.get(node.name)) is None:
            gaps = np.full(dataset.size, len(node.states), np.int32)
            variables.append(DiscreteColumn(node.name, node.states, gaps, is_hidden=True))
        elif variable := with_states(name, columns[name], node.states):
            variables.append(variable)
        else:
            variables.append(variable := from_column(name, columns[name], settings.bins))
            if variable.states != node.states:
                own = listing(variable.states, "and")
                notes.append(f"The states of {name} in {path.name} do not fit its column, so they are {own}.")
    places = {node.name: place for place, node in enumerate(nodes)}
    # An arrow to or from a node with one state carries nothing.
    parents = [
        tuple(places[each] for each in node.parents if min(variable.size, variables[places[each]].size) > 1)
        for node, variable in zip(nodes, variables, strict=True)
    ]
    notes.append(f"The arrows are those of {path.name}.")
    if unused := [name for name in columns if name not in matches.values()]:
        notes.append(f"Left out, for having no node: {listing(unused, 'and')}.")
    if hidden := [each.name for each in variables if each.is_hidden]:
        notes.append(f"Learned with no column, starting from the tables given: {listing(hidden, 'and')}.")
    return Structure(variables, parents, notes, _initial_cpts(nodes, variables, parents, settings.seed))


def _usable(dataset: Dataset) -> tuple[dict[str, Labels | Numbers], list[str]]:
    columns = {name: column for name, column in dataset.columns.items() if not isinstance(column, Texts)}
    texts = [name for name in dataset.columns if name not in columns]
    return columns, [f"Left out, since a network cannot use texts: {listing(texts, 'and')}."] if texts else []


def _matches(nodes: Sequence[Node], headings: dict[str, str]) -> dict[str, str]:
    """Returns the column for each node that has one. An exact name goes before a similar one."""
    matches: dict[str, str] = {}
    for form in fold, key_of:
        free = {name: heading for name, heading in headings.items() if name not in matches.values()}
        keys = {form(heading): name for name, heading in free.items()} | {form(name): name for name in free}
        for node in nodes:
            name = keys.get(form(node.name))
            if name and node.name not in matches and name not in matches.values():
                matches[node.name] = name
    return matches


def _initial_cpts(
    nodes: Sequence[Node], variables: list[DiscreteColumn], parents: Parents, seed: int
) -> dict[int, Array]:
    """Returns CPTs for hidden nodes' families, near the given ones so that states keep their meanings."""
    initial_cpts = {}
    for child, own in enumerate(parents):
        family = [*own, child]
        if any(variables[each].is_hidden for each in family):
            *shape, size = (variables[each].size for each in family)
            initial_cpts[child] = np.random.default_rng([seed, child]).dirichlet(np.ones(size), shape)
            is_alike = all(variables[each].states == nodes[each].states for each in family)
            if is_alike and nodes[child].cpt.shape == initial_cpts[child].shape:
                initial_cpts[child] = _NOISE * initial_cpts[child] + (1 - _NOISE) * nodes[child].cpt
    return initial_cpts


def _climbed(
    variables: list[DiscreteColumn], has_target: bool, prior: float, settings: Settings, notes: list[str]
) -> Parents:
    if any(each.has_gaps for each in variables):
        # Scores are only comparable over the same rows, so impute missing values from a Chow-Liu tree.
        tree = spanning_tree(variables, 0 if has_target else None)
        cpts = fit(variables, tree, max(prior, 1), settings.progress).cpts
        variables = impute(network_of(variables, tree, cpts), variables, settings.seed)
    is_bic = settings.score == "bic" or not prior
    max_parents = _MAX_PARENTS if settings.max_parents is None else settings.max_parents
    climber = HillClimber(variables, None if is_bic else prior, max_parents)
    best = climber.search(settings.seed, settings.progress)
    notes.append(
        f"The arrows were found by hill climbing on {'BIC' if is_bic else 'BDeu'}. They need not be causes."
    )
    parents = climber.thinned(best)
    if dropped := sum(map(len, best)) - sum(map(len, parents)):
        notes.append(f"The weakest {dropped} were dropped, so that exact answers stay quick.")
    return parents
