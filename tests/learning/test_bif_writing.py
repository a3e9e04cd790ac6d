"""Networks saved as BIF."""

import numpy as np
import pyagrum as gum
import pytest

import expert
from expert.beliefs.bayes_net.formats.bif_writing import bif_text
from expert.beliefs.bayes_net.network import Node
from expert.learning.bayes_net import nodes_of
from tests.support.learning.networks import draw, learned, random_nodes

NAMES = [
    "a b",
    "a_b",
    "table",
    "1",
    "1.5",
    "1e5",
    "2e",
    "é",
    "猫",
    "犬",
    'x "y"',
    "a\\",
    "//",
    "*/",
    "<5",
    "{a,b};",
    "-",
]


def _require_read_back(path, nodes):
    theirs = gum.loadBN(str(path))
    for place, (node, ours) in enumerate(zip(nodes, nodes_of(expert.load(path)), strict=True)):
        assert ours[:3] == node[:3]
        assert ours.cpt == pytest.approx(node.cpt, rel=1e-9, abs=0)
        names = [each.name for each in nodes]
        axes = [theirs.variable(each).name() for each in (place, *map(names.index, reversed(node.parents)))]
        assert theirs.cpt(place).reorganize(axes).toarray() == pytest.approx(node.cpt, rel=1e-6, abs=0)


def test_a_learned_network_is_read_back(tmp_path):
    result = learned(
        draw(random_nodes(0), 500) | {"size": [row % 37 / 2 for row in range(500)]}, "v0", prior=1e-3
    )
    result.save(tmp_path / "out.bif")
    _require_read_back(tmp_path / "out.bif", nodes_of(result.kb))


def test_any_names_are_read_back(tmp_path):
    random = np.random.default_rng(0)
    nodes = [
        Node(name, tuple(NAMES[:place][-1:]), tuple(NAMES), random.dirichlet([1] * 17, [17] * bool(place)))
        for place, name in enumerate(NAMES)
    ]
    (tmp_path / "odd.bif").write_text(bif_text(nodes), "utf-8")
    _require_read_back(tmp_path / "odd.bif", nodes)


def test_a_whole_table_is_read_in_pyagrums_order(tmp_path):
    nodes = random_nodes(2, 3)
    entries = ", ".join(map(str, np.moveaxis(nodes[2].cpt, -1, 0).ravel()))
    start = bif_text(nodes).rpartition("{")[0]
    (tmp_path / "whole.bif").write_text(f"{start}{{ table {entries}; }}\n")
    _require_read_back(tmp_path / "whole.bif", nodes)
