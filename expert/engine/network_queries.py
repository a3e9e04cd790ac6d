"""Finds the model that a call is about, and answers the queries that need no case."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from expert.beliefs import ModelError
from expert.compiler.program.declarations import Model, ModelVariable, Program
from expert.engine.models.estimates import find_variable
from expert.engine.models.posterior import model_errors
from expert.errors import AnswerError, ExpertError, LimitError
from expert.util.text import fold, listing, meant

_MOST_CELLS = 10**8
_ROWS_AT_ONCE = 10_000
_ABILITIES = {"markov_blanket": "bayes_net model", "sample": "model that can draw cases"}


class NetworkChange(NamedTuple):
    """How a network differs from what is written: in its options, or by interventions."""

    model: str
    options: Mapping[str, Any]
    interventions: Mapping[str, int]
    """For each node that is set, the index of its state."""


def chosen_model(program: Program, name: str | None, ability: str = "markov_blanket") -> Model:
    """Returns the model with that name, or else the only one with the method `ability`: any network."""
    able = {key: each for key, each in program.models.items() if hasattr(each.implementation, ability)}
    description, names = _ABILITIES[ability], [each.name for each in able.values()]
    if not able:
        raise ExpertError(f"this knowledge base has no {description}.")
    if name is None and len(able) > 1:
        raise ExpertError(f"there is more than one {description}. Say which: {listing(names)}.")
    if not (found := able.get(fold(str(names[0] if name is None else name)))):
        raise ExpertError(f"there is no {description} called {name}. Use {listing(names)}.")
    return found


def find_node(program: Program, key: str, model: str | None = None) -> ModelVariable:
    """Finds a network's variable by `model.variable`, or by its own name if that is unambiguous."""
    networks = [each for each in program.models.values() if hasattr(each.implementation, "markov_blanket")]
    networks = networks if networks and model is None else [chosen_model(program, model)]
    name = fold(str(key).strip())
    found = [ModelVariable.of(each, each.variables[name]) for each in networks if name in each.variables]
    if not found and (named := find_variable(program, key)) and named[1].model in networks:
        found = [named[1]]
    if len(found) > 1:
        raise AnswerError(key, f"say which: {listing([each.name for each in found])}.")
    if not found:
        near = meant(str(key), [each.name for network in networks for each in network.variables.values()])
        where = networks[0].name if len(networks) == 1 else "a network"
        raise AnswerError(
            str(key), f"this is not a variable of {where}." + f" Did you mean {near}?" * bool(near)
        )
    return found[0]


def alter(program: Program, alteration: NetworkChange) -> None:
    network: Any = chosen_model(program, alteration.model).implementation
    try:
        network.alter(alteration.options, alteration.interventions)
    except ModelError as error:
        raise ExpertError(f"{error.message}. {error.suggestion}") from None


def bif(program: Program, model: str | None) -> str:
    # Imported here, since most programs need no network.
    from expert.beliefs.bayes_net.formats.bif_writing import bif_text

    network: Any = chosen_model(program, model).implementation
    return bif_text(network.expanded_nodes())


def markov_blanket(program: Program, key: str, model: str | None) -> list[str]:
    node = find_node(program, key, model)
    network: Any = node.model.implementation
    return list(network.markov_blanket(node.variable.name))


def independent(program: Program, keys: Sequence[str], model: str | None) -> bool:
    """Whether the first two variables are d-separated by the rest."""
    owner = find_node(program, keys[0], model).model
    first, second, *given = (find_node(program, key, owner.name).variable.name for key in keys)
    network: Any = owner.implementation
    return bool(network.independent(first, second, given))


def sample(program: Program, count: int, seed: int, name: str | None) -> dict[str, np.ndarray]:
    model = _to_sample(program, count, seed, name)
    if count * len(model.variables) > _MOST_CELLS:
        raise LimitError(f"{count:,} cases of {model.name} are more than {_MOST_CELLS:,} values. Draw fewer.")
    implementation: Any = model.implementation
    with model_errors(model):
        return dict(implementation.sample(int(count), int(seed)))


def sample_batches(
    program: Program, count: int, seed: int, name: str | None
) -> Iterator[dict[str, np.ndarray]]:
    """Returns the cases of `sample` in batches. If the model can stream them, there is no limit."""
    implementation: Any = _to_sample(program, count, seed, name).implementation
    if hasattr(implementation, "sample_batches"):
        batches: Iterator[dict[str, np.ndarray]] = implementation.sample_batches(count, seed)
        return batches
    columns = sample(program, count, seed, name)
    return (
        {heading: column[start : start + _ROWS_AT_ONCE] for heading, column in columns.items()}
        for start in range(0, count, _ROWS_AT_ONCE)
    )


def _to_sample(program: Program, count: object, seed: object, name: str | None) -> Model:
    for what, value, least in (("the number of cases", count, 1), ("the seed", seed, 0)):
        if not isinstance(value, Integral) or int(value) < least:
            raise ExpertError(f"{what} is a whole number from {least}, not {value!r:.40}.")
    return chosen_model(program, name, "sample")
