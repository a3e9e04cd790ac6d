"""Finding a network's arrows, and the knowledge base that is written."""

import math
from functools import cache
from itertools import combinations, permutations

import numpy as np
import pytest

import expert
from expert.beliefs.bayes_net.network import find_cycle
from expert.learning.bayes_net import limits, nodes_of
from tests.support.learning.networks import draw, family_score, learned, learned_nodes, random_nodes, tally


def _information(columns, first, second):
    """Given v0, summed over the rows that have all three."""
    rows = [row for row in zip(columns["v0"], columns[first], columns[second], strict=True) if "?" not in row]
    whole = dict(zip("cab", zip(*rows, strict=True), strict=True))
    classes, lefts, rights = tally(whole, "c"), tally(whole, "ca"), tally(whole, "cb")
    return sum(
        count * math.log(count * classes[c,] / (lefts[c, a] * rights[c, b]))
        for (c, a, b), count in tally(whole, "cab").items()
    )


def _is_connected(edges, count):
    reached = set(edges[0])
    for _ in edges:
        reached.update(*(edge for edge in edges if reached.intersection(edge)))
    return len(reached) == count


@pytest.mark.parametrize("seed", range(6))
def test_tan_is_the_maximum_spanning_tree(seed):
    columns = draw(random_nodes(seed, 6), 300, seed, missing=0.1 * (seed % 2))
    weights = {pair: _information(columns, *pair) for pair in combinations(list(columns)[1:], 2)}
    trees = (edges for edges in combinations(weights, 4) if _is_connected(edges, 5))
    best = max(trees, key=lambda edges: sum(map(weights.get, edges)))
    target, *others = learned_nodes(columns, "v0").values()
    assert target.parents == ()
    assert all(node.parents[0] == "v0" for node in others)
    assert {tuple(sorted([node.name, *node.parents[1:]])) for node in others if node.parents[1:]} == set(best)


@pytest.mark.slow
@pytest.mark.parametrize(("score", "prior"), [("bdeu", 1), ("bdeu", 20), ("bic", None)])
@pytest.mark.parametrize(("seed", "most"), [(0, 4), (1, 4), (2, 2), (3, 1)])
def test_hill_climbing_ends_at_a_peak(seed, most, score, prior):
    columns = draw(random_nodes(seed, 6, 3), 1000, seed)
    nodes = learned_nodes(columns, score=score, prior=prior, max_parents=most)
    found = {name: frozenset(node.parents) for name, node in nodes.items()}
    local = cache(lambda child, parents: family_score(columns, child, sorted(parents), prior))

    def total(graph):
        is_allowed = not find_cycle(graph) and max(map(len, graph.values())) <= most
        return sum(local(*each) for each in graph.items()) if is_allowed else -math.inf

    assert any(found.values())
    for child, parent in permutations(found, 2):
        toggled = found | {child: found[child] ^ {parent}}
        assert total(toggled) < total(found) + 1e-4
        if parent in found[child]:
            assert total(toggled | {parent: found[parent] | {child}}) < total(found) + 1e-4


@pytest.mark.parametrize(("missing", "target"), [(0, None), (0.1, None), (0.1, "v2")])
def test_hill_climbing_finds_the_links(missing, target):
    def links(nodes):
        return {frozenset([node.name, parent]) for node in nodes for parent in node.parents}

    nodes = random_nodes(4, 6, 1)
    found = learned_nodes(draw(nodes, 4000, missing=missing), target, structure="hill_climbing", score="bic")
    assert links(found.values()) == links(nodes)


def test_compiled_kernels_find_the_same(monkeypatch):
    columns, texts = draw(random_nodes(0), 300), []
    for mode in "interpreted", "compiled":
        monkeypatch.setenv("EXPERT_KERNELS", mode)
        texts.append([learned(columns, score=score).text for score in ("bdeu", "bic")])
    assert texts[0] == texts[1]


def test_a_network_that_is_too_wide_is_thinned(monkeypatch):
    columns = draw(random_nodes(0, 6, 3), 3000)
    before = sum(len(node.parents) for node in learned_nodes(columns).values())
    monkeypatch.setattr(limits, "_MOST_CLIQUE_ENTRIES", 60)
    result = learned(columns)
    after = sum(len(node.parents) for node in nodes_of(result.kb))
    assert 0 < after < before
    assert f"The weakest {before - after} were dropped" in " ".join(result.notes)


@pytest.mark.parametrize("structure", ["tan", "hill_climbing"])
def test_no_arrow_makes_a_huge_table(structure):
    cells = [f"k{row % 80}" for row in range(2000)]
    nodes = learned_nodes({"a": cells, "b": cells, "c": list("xy" * 1000)}, "c", structure=structure)
    assert max(node.cpt.size for node in nodes.values()) == 160


def test_a_number_is_asked_for_and_falls_in_its_band():
    columns = {"dose": [0.1 + row / 7 for row in range(40)], "effect": ["mild"] * 20 + ["strong"] * 20}
    kb = learned(columns, "effect", bins=2, prior=0).kb
    assert kb.inputs == ["dose"]
    assert kb.session().next_question().key == "dose"
    assert nodes_of(kb)[1].states == ("under 2.9", "2.9 or more")
    outcomes = kb.run_table({"dose": [-50, 2.89, 2.9, 1e9, None]})
    assert list(outcomes["effect"][:4]) == ["mild", "mild", "strong", "strong"]
    assert list(outcomes["effect_p"]) == [1, 1, 1, 1, 0.5]


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1, -1e20])
def test_the_written_bands_are_those_that_were_counted(scale):
    values = (np.random.default_rng(0).normal(size=60) * scale).tolist()
    columns = {"x": values, "side": ["low" if each < np.median(values) else "high" for each in values]}
    outcomes = learned(columns, "side", bins=6, prior=0).kb.run_table({"x": values})
    assert list(outcomes["side"]) == columns["side"]


def test_a_text_is_left_out():
    words = [f"a remark on case {row}" for row in range(20)]
    result = learned({"remark": words, "a": list("xy" * 10), "b": list("uv" * 10)}, "b", texts="remark")
    assert result.kb.inputs == ["a"]
    assert any("remark" in note and "texts" in note for note in result.notes)


@pytest.mark.slow
@pytest.mark.parametrize("structure", ["tan", "hill_climbing"])
def test_any_spelling_survives(structure):
    values = ["-", "a|b", 'say "x"', "yes", "given", "#1", "é", "seed", "back\\slash", "<5"]
    headings = ["seed", "until", "given", "memory", "method", "network", "2 b", "yes", "samples", "table"]
    columns = {name: (values[place:] + values[:place]) * 6 for place, name in enumerate(headings)}
    columns["pair"] = ["seed", "yes"] * 30
    kb = learned(columns, "seed", structure=structure, prior=1).kb
    assert list(kb.run_table(columns)["seed"]) == columns["seed"]
    assert {node.name: set(node.states) for node in nodes_of(kb)}["pair"] == {"seed", "yes"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"structure": "tan"}, "needs a target"),
        ({"structure": "hill"}, "Did you mean hill_climbing"),
        ({"score": "aic"}, "bdeu or bic"),
        ({"score": "bdeu", "prior": 0}, "prior above 0"),
        ({"target": "a", "max_parents": 2}, "hill_climbing"),
        ({"bins": 500}, "from 2 to 100"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(expert.ExpertError, match=message):
        learned({"a": list("xyxy"), "b": list("uuvv")}, **settings)


def test_a_given_structure_must_have_the_target(tmp_path):
    learned({"a": list("xyxy"), "b": list("uuvv")}).save(tmp_path / "old.kb")
    with pytest.raises(expert.ExpertError, match=r"old\.kb has no node for c"):
        learned({"a": list("xyxy"), "c": list("uuvv")}, "c", structure=tmp_path / "old.kb")
