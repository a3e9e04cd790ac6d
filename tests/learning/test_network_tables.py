"""The tables of a network whose arrows are given."""

import math
from itertools import islice, pairwise

import numpy as np
import pyagrum as gum
import pytest

import expert
from expert.beliefs.bayes_net.formats.bif_writing import bif_text
from expert.learning.bayes_net import nodes_of
from expert.learning.bayes_net.cpts import em_rounds
from expert.learning.bayes_net.variables import DiscreteColumn
from tests.support.learning.networks import draw, learned, learned_nodes, random_nodes, tally, worlds

RAIN = "rain = 0.5\nwet =\n| rain | yes |\n| - | 0.5 |\n"
DAYS = {"rain": ["yes"] * 3 + ["no"] * 5, "wet": ["yes"] * 4 + ["no"] * 4}


@pytest.fixture
def written(tmp_path):
    def write(nodes):
        is_text = isinstance(nodes, str)
        path = tmp_path / ("given.kb" if is_text else "given.bif")
        goal = is_text and nodes.split()[0]
        path.write_text(f"model m: bayes_net\n{nodes}\ngoal m.{goal}\n" if is_text else bif_text(nodes))
        return path

    return write


@pytest.mark.parametrize(
    ("prior", "rain", "wet"),
    [(0, 3 / 8, [1, 1 / 5]), (4, 5 / 12, [4 / 5, 2 / 7]), (None, 8 / 18, [5.5 / 8, 0.35])],
)
def test_counts_by_hand(written, prior, rain, wet):
    nodes = learned_nodes(DAYS, structure=written(RAIN), prior=prior)
    assert nodes["rain"].cpt[0] == pytest.approx(rain, 1e-5)
    assert nodes["wet"].cpt[:, 0] == pytest.approx(wet, 1e-5)


@pytest.mark.parametrize(("prior", "heads"), [(0, 1), (2, 0.75)])
def test_two_heads(written, prior, heads):
    coin = written("toss = [heads: 0.5, tails: 0.5]")
    assert learned_nodes({"toss": ["heads"] * 2}, structure=coin, prior=prior)["toss"].cpt[0] == heads


def test_red_red_blue(written):
    urn = written("ball = [red: 0.2, blue: 0.3, green: 0.5]")
    node = learned_nodes({"ball": ["red", "red", "blue"]}, structure=urn, prior=3)["ball"]
    assert dict(zip(node.states, node.cpt, strict=True)) == pytest.approx(
        {"red": 1 / 2, "blue": 1 / 3, "green": 1 / 6}, 1e-5
    )


def test_only_maximum_likelihood_makes_a_new_case_impossible(written):
    case, many = {"rain": True, "wet": False}, {name: cells * 5000 for name, cells in DAYS.items()}
    assert learned(many, structure=written(RAIN)).kb.run(case).marginals()
    with pytest.raises(expert.Contradiction):
        learned(many, structure=written(RAIN), prior=0).kb.run(case).marginals()


@pytest.mark.slow
@pytest.mark.parametrize("missing", [0, 0.2])
def test_tables_are_pyagrums(written, tmp_path, missing):
    nodes, path = random_nodes(1, 4), tmp_path / "rows.csv"
    columns = draw(nodes, 400, missing=missing)
    path.write_text("\n".join(map(",".join, [columns, *zip(*columns.values(), strict=True)])) + "\n")
    network = gum.loadBN(str(written(nodes)))
    learner = gum.BNLearner(str(path), network, ["?"])
    learner.setNumberOfThreads(1)
    learner.useBDeuPrior(6)
    if missing:
        learner.useEM(1e-8)
    theirs = learner.learnParameters(network.dag())
    for node in learned_nodes(path, structure=written(nodes), prior=6).values():
        table = theirs.cpt(node.name).reorganize([node.name, *reversed(node.parents)]).toarray()
        assert node.cpt == pytest.approx(table, abs=5e-3 if missing else 1e-6)


def _rounds(nodes, columns, prior):
    names = list(columns)
    variables = [
        DiscreteColumn(
            node.name, node.states, np.int32([(*node.states, "?").index(each) for each in columns[node.name]])
        )
        for node in nodes
    ]
    parents = [tuple(map(names.index, node.parents)) for node in nodes]
    return em_rounds(variables, parents, prior, [node.cpt for node in nodes])


@pytest.mark.parametrize("seed", range(6))
def test_a_round_of_em_is_that_of_enumeration(seed):
    nodes = random_nodes(seed)
    columns = draw(nodes, 60, seed, missing=0.3) | dict(islice(draw(nodes, 60, seed).items(), seed % 3))
    counts, likelihood, cases = [np.zeros(node.cpt.shape) for node in nodes], 0, list(worlds(nodes))
    states = {node.name: node.states for node in nodes}
    for row, weight in tally(columns, states).items():
        known = {name: cell for name, cell in zip(states, row, strict=True) if cell != "?"}
        fitting = [(case, chance) for case, chance in cases if known.items() <= case.items()]
        total = sum(chance for _, chance in fitting)
        likelihood += weight * math.log(total)
        for case, chance in fitting:
            for node, own in zip(nodes, counts, strict=True):
                cell = tuple(states[each].index(case[each]) for each in (*node.parents, node.name))
                own[cell] += weight * chance / total
    found, tables = next(_rounds(nodes, columns, 0))
    assert found == pytest.approx(likelihood)
    for table, own in zip(tables, counts, strict=True):
        assert table == pytest.approx(own / own.sum(-1, keepdims=True))


@pytest.mark.parametrize("prior", [0, 5])
@pytest.mark.parametrize("seed", range(4))
def test_em_never_lowers_the_likelihood(seed, prior):
    nodes = random_nodes(seed)
    columns = draw(nodes, 80, seed, missing=0.3) | ({"v1": ["?"] * 80} if seed % 2 else {})
    scores = [score for score, _ in islice(_rounds(nodes, columns, prior), 25)]
    assert all(after > before - 1e-9 for before, after in pairwise(scores))
    assert scores[-1] > scores[0] + 1


def test_em_takes_rows_too_unlikely_for_a_float():
    nodes = [each._replace(states=("p", "q"), cpt=np.array([1e-60, 1])) for each in random_nodes(0, 7, 0)]
    likelihood, tables = next(_rounds(nodes, {node.name: ["p", "?"] for node in nodes}, 0))
    assert likelihood == pytest.approx(7 * math.log(1e-60))
    assert np.array(tables) == pytest.approx(0.5)


def test_em_undoes_the_bias_of_whole_rows(written):
    nodes = random_nodes(3, 3)
    columns = draw(nodes, 30_000)
    # Whether v0 is recorded depends on v1, so the rows that have it mislead.
    is_lost = (np.array(columns["v1"]) == "p") & (np.arange(30_000) % 5 > 0)
    columns["v0"] = np.where(is_lost, "?", columns["v0"]).tolist()
    assert abs(columns["v0"].count("p") / (~is_lost).sum() - nodes[0].cpt[0]) > 0.04
    found = learned_nodes(columns, structure=written(nodes))
    assert found["v0"].cpt == pytest.approx(nodes[0].cpt, abs=0.015)
    assert all(found[node.name].cpt == pytest.approx(node.cpt, abs=0.06) for node in nodes)


def test_a_node_with_no_column_is_recovered(written):
    def network(ill, hit, miss):
        signs = (f"{name} =\n| ill | yes |\n| yes | {hit} |\n| no | {miss} |\n" for name in "abcd")
        return written(f"ill = {ill}\n{''.join(signs)}")

    columns = draw(nodes_of(expert.load(network(0.3, 0.9, 0.2))), 8000)
    del columns["ill"]
    result = learned(columns, structure=network(0.5, 0.7, 0.3))
    assert result.kb.inputs == list("abcd")
    assert result.text == learned(columns, structure=network(0.5, 0.7, 0.3)).text
    ill, *signs = nodes_of(result.kb)
    assert ill.cpt[0] == pytest.approx(0.3, abs=0.03)
    assert all(sign.cpt[:, 0] == pytest.approx([0.9, 0.2], abs=0.03) for sign in signs)


def test_a_noisy_or_gives_its_causes_as_parents(written):
    path = written("a = 0.5\nb = 0.5\nc = noisy_or(a: 0.8, b: 0.5, leak: 0.1)")
    nodes = nodes_of(expert.load(path))
    assert nodes[2].cpt[..., 0] == pytest.approx(np.array([[0.91, 0.82], [0.55, 0.1]]))
    assert learned_nodes(draw(nodes, 50), structure=path)["c"].parents == ("a", "b")


def test_columns_find_their_nodes_and_states(written):
    path = written(
        'size = ["3": 0.2, "1": 0.3, "2.5": 0.5]\n"is wet" = [TRUE: 0.5, FALSE: 0.5]\nhue = [a: 1]'
    )
    columns = {
        "SIZE": [1, 3, 3, 1, 3],
        "Is wet?": list("nynnn"),
        "hue": list("bbccc"),
        "spare": list("ababa"),
    }
    result = learned(columns, structure=path, prior=0)
    size, wet, hue = nodes_of(result.kb)
    assert (size.states, size.cpt.tolist()) == (("1", "2.5", "3"), [0.4, 0, 0.6])
    assert wet.cpt.tolist() == [0.2, 0.8]
    assert hue.states == ("b", "c")
    assert "do not fit its column" in result.text
    assert "Left out, for having no node: spare." in result.notes
    assert result.kb.run_table(columns)["network.SIZE"][1] == "3"
