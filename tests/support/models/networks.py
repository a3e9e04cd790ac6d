"""Builds networks and their evidence, and works out their answers by enumeration."""

import numpy as np
import pytest

import expert
from expert.beliefs import Evidence, Grid, Layout, SheetFile, Specification
from expert.beliefs.bayes_net import build
from tests.support.helpers import SHARED


def written(**options):
    return build(Specification(options))


def grid(*lines):
    headings, *rows = (line.split() for line in lines)
    return Grid(headings, rows)


def shared(name, **options):
    path = SHARED / name
    if not path.exists():
        pytest.skip("needs the reference networks")
    return build(Specification(options, SheetFile(path.name, path.read_bytes())))


def evidence(model, *cases):
    """Each case gives variables a state or a likelihood."""
    layout = Layout(model.variables.values())
    likelihoods = np.ones((layout.height, len(cases)))
    for place, case in enumerate(cases):
        for name, value in case.items():
            if isinstance(value, str):
                assert value in model.variables[name].states
                value = [state == value for state in model.variables[name].states]
            likelihoods[layout.spans[name], place] = value
    return Evidence(len(cases), layout, likelihoods)


def given(model, *cases):
    return model.prior(len(cases)).observe(evidence(model, *cases))


def chance(model, name, **case):
    return given(model, case).marginal(name).probabilities[0, 0]


def random_network(random, count=7, zeros=0.15):
    """The options, in any order, and the whole joint distribution of v0, v1, …"""
    sizes = random.choice([1, 2, 3, 4], count, p=[0.05, 0.5, 0.3, 0.15]).tolist()
    options, joint = {}, np.ones(sizes)
    for node, size in enumerate(sizes):
        parents = random.permutation(node)[: random.integers(4)].tolist()
        table = random.random([*(sizes[each] for each in parents), size])
        table *= random.random(table.shape) >= zeros
        table[table.sum(-1) == 0] = 1
        table /= table.sum(-1, keepdims=True)
        rows = [
            [*(f"s{state}" for state in row), *map(repr, table[row].tolist())]
            for row in np.ndindex(table.shape[:-1])
        ]
        options[f"v{node}"] = Grid(
            [*(f"v{each}" for each in parents), *(f"s{state}" for state in range(size))], rows
        )
        joint = np.einsum(joint, range(count), table, [*parents, node], range(count))
    return {name: options[name] for name in random.permutation(list(options)).tolist()}, joint


def random_case(random, sizes, kinds):
    hard = {
        f"v{node}": np.eye(size)[random.integers(size)] for node, size in enumerate(sizes) if kinds[node] == 1
    }
    return hard | {f"v{node}": random.random(size) * 3 for node, size in enumerate(sizes) if kinds[node] == 2}


def weighed(joint, case):
    for name, likelihood in case.items():
        joint = np.einsum(joint, range(joint.ndim), likelihood, [int(name[1:])], range(joint.ndim))
    return joint


def summed(joint, *names):
    return np.einsum(joint, range(joint.ndim), [int(name[1:]) for name in names]) / joint.sum()


LAWN = """
model lawn: bayes_net
    cloudy = 0.5
    sprinkler =
        | cloudy | yes |
        | yes    | 0.1 |
        | no     | 0.5 |
    rain =
        | cloudy | yes |
        | yes    | 0.8 |
        | no     | 0.2 |
    wet =
        | sprinkler | rain | yes  |
        | yes       | yes  | 0.99 |
        | no        | no   | 0    |
        | -         | -    | 0.9  |
    given all
"""


def shared_network(name):
    if not (path := SHARED / "networks" / f"{name}.bif").exists():
        pytest.skip("needs the reference networks")
    return expert.load(path)
