"""The learners of hidden Markov, Kalman and Markov models."""

import math
from itertools import product

import numpy as np
import pytest

import expert
from expert.beliefs.hmm.inference import Hmm
from expert.learning.baum_welch import BaumWelch
from expert.learning.sequences import padded_blocks
from tests.support.helpers import SHARED

NILE = SHARED / "tables/nile.csv"
NAN = math.nan


def option(learned, name):
    """The numbers of an option, as they are written."""
    text = " ".join(line.partition("#")[0] for line in learned.text.splitlines())
    rest = text.partition(f" {name} = ")[2]
    end = next(n for n in range(1, len(rest)) if rest[:n].count("[") == rest[:n].count("]"))
    return np.array(eval(rest[:end]), float)


def two_states(emission):
    return expert.loads(
        f"model m: hmm states = [a, b] transition = [[0.9, 0.1], [0.2, 0.8]] {emission} goal m.state"
    )


@pytest.mark.parametrize("is_normal", [False, True])
@pytest.mark.parametrize("size", [1, 2, 3, 5, 33])
def test_expected_counts_equal_enumeration(size, is_normal):
    random = np.random.default_rng(size)
    start, moves = random.dirichlet(np.ones(size)), random.dirichlet(np.ones(size), size)
    table, mean, sd = random.dirichlet(np.ones(3), size), random.normal(size=size), random.uniform(1, 2, size)
    series = [[2, NAN, 0, 1], [1], [NAN, 0, NAN], [0, 2]] if size < 9 else [[2, 0], [NAN, 1]]
    expected = [0.0, np.zeros(size), np.zeros((size, size)), np.zeros((3, size))]
    for values in series:
        paths = np.array(list(product(range(size), repeat=len(values))))
        weights = start[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(1)
        shown = [(own, value) for own, value in zip(paths.T, values, strict=True) if value == value]
        for own, value in shown:
            density = np.exp(-(((value - mean) / sd) ** 2) / 2) / sd / math.sqrt(2 * math.pi)
            weights = weights * (density if is_normal else table[:, value])[own]
        expected[0] += math.log(weights.sum())
        weights /= weights.sum()
        np.add.at(expected[1], paths[:, 0], weights)
        np.add.at(expected[2], (paths[:, :-1], paths[:, 1:]), weights[:, None])
        for own, value in shown:
            terms = (value - mean) ** np.arange(3)[:, None] if is_normal else np.eye(3)[:, [value]]
            expected[3] += terms * np.bincount(own, weights, size)
    chain = Hmm(start, moves, (mean, sd) if is_normal else table, "interpreted")
    found = chain.expected_counts(padded_blocks([np.array(each, float) for each in series]))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-11)


def test_an_hmm_of_numbers_is_found_again_far_from_zero_with_gaps_and_mixed_sequences():
    model = two_states("mean = [1000000000, 1000000004] sd = [1, 0.5]")
    values = np.column_stack([model.sample(1000, seed=seed)["observations"] for seed in range(4)]).ravel()
    values[::7] = NAN
    table = {"y": values, "unit": list("pqrs") * 1000}
    learned = expert.learn(table, "y", "hmm", sequence="unit")
    assert option(learned, "mean") - 1e9 == pytest.approx([0, 4], abs=0.07)
    assert option(learned, "sd") == pytest.approx([1, 0.5], abs=0.05)
    assert option(learned, "transition").diagonal() == pytest.approx([0.9, 0.8], abs=0.03)
    assert learned.kb.run({"y": [1e9, 1e9 + 4]}).path("hidden.state") == ["low", "high"]
    assert expert.learn(table, "y", "hmm", sequence="unit").text == learned.text


def test_an_hmm_of_symbols_is_found_again():
    model = two_states("symbols = [x, y, z] emission = [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]]")
    learned = expert.learn({"seen": model.sample(8000, seed=1)["observations"]}, "seen", "hmm")
    assert np.sort(option(learned, "emission")) == pytest.approx(
        np.array([[0.05, 0.15, 0.8], [0.1, 0.2, 0.7]]), abs=0.04
    )
    assert option(learned, "transition").diagonal() == pytest.approx([0.9, 0.8], abs=0.03)


@pytest.mark.parametrize(("kind", "model"), [("hmm", "hidden"), ("markov", "chain")])
def test_what_was_never_seen_is_still_possible(kind, model):
    kb = expert.learn({"y": ["on", "light rain"] * 40}, "y", kind).kb
    usual, novel = (
        kb.run({"y": each}).log_likelihood(model) for each in (["on", "light rain"] * 2, ["light rain"] * 4)
    )
    assert -20 < novel < usual - 3


def test_a_state_of_one_repeated_value_keeps_a_variance():
    values = np.concatenate([np.zeros(60), np.random.default_rng(0).normal(50, 10, 60)])
    learned = expert.learn({"y": values}, "y", "hmm")
    assert 0.01 < option(learned, "sd")[0] < 1
    assert learned.kb.run({"y": [0, 0.01]}).path("hidden.state") == ["low", "low"]


def test_an_unvisited_state_takes_after_the_whole_data():
    values = np.random.default_rng(0).normal(size=50)
    chain = Hmm(np.full(2, 0.5), np.full((2, 2), 0.5), (np.array([0, 1e6]), np.ones(2)), "interpreted")
    series = padded_blocks([values])
    tallies = chain.expected_counts(series)
    assert tallies.emissions[0, 1] == 0
    after = BaumWelch(series, None).estimate(chain, tallies)
    assert np.array(after.emission)[:, 1] == pytest.approx([values.mean(), values.std()])
    assert after.transition.all() and after.transition.sum(1) == pytest.approx(1)


@pytest.mark.skipif(not NILE.exists(), reason="the Nile's flow is not here")
def test_the_noise_of_the_nile():
    learned = expert.learn(NILE, "volume", "kalman")
    assert option(learned, "observation_noise").item() == pytest.approx(15099, rel=1e-4)
    assert option(learned, "process_noise").item() == pytest.approx(1469.1, rel=1e-4)


def restricted_likelihood(series, variances):
    """Of the readings' contrasts, from their whole covariance."""
    total, size = 0.0, len(variances) - 1
    for values in series:
        known, sums = ~np.isnan(values), np.tri(len(values), k=-1)
        parts = [np.eye(len(values)), sums, sums @ sums]
        covariance = sum(each * part @ part.T for each, part in zip(variances, parts, strict=False))
        contrasts = np.linalg.svd(np.vander(np.flatnonzero(known), size))[0][:, size:]
        inner, seen = contrasts.T @ covariance[np.ix_(known, known)] @ contrasts, contrasts.T @ values[known]
        total -= np.linalg.slogdet(inner)[1] + seen @ np.linalg.solve(inner, seen)
    return total / 2


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 2])
def test_kalman_noise_is_at_the_top_of_the_likelihood(size):
    random, series = np.random.default_rng(size), []
    for length in (90, 40):
        slope = (size - 1) * random.normal(0, 0.5, length).cumsum()
        values = 1e3 * length + (slope + random.normal(0, 2, length)).cumsum() + random.normal(0, 2, length)
        values[::9] = NAN
        series.append(values * 1e-4)
    table = {"y": np.concatenate(series), "run": [1] * 90 + [2] * 40}
    learned = expert.learn(table, "y", "kalman", states=size, sequence="run")
    found = np.array(
        [option(learned, "observation_noise").item(), *option(learned, "process_noise").diagonal()]
    )
    top = restricted_likelihood(series, found)
    for factors in product([0.99, 1, 1.01], repeat=size + 1):
        assert restricted_likelihood(series, found * factors) <= top
    assert learned.kb.run({"y": series[1]}).mean("track.level") == pytest.approx(series[1][-1], abs=1e-3)


def test_a_chain_of_symbols_counts_within_sequences_and_not_across_gaps():
    table = {"y": ["a", "b", "a", "?", "a", "a", "b", "b"], "who": list("pppppqqq")}
    kb = expert.learn(table, "y", "markov", sequence="who", smoothing=0).kb
    assert kb.run({"y": "a"}).probability("chain.next", "b") == 1
    assert kb.run({"y": "a, b"}).probability("chain.next", "b") == 0.5


@pytest.mark.parametrize("units", ["letters", "words"])
def test_a_learned_chain_of_texts_is_the_one_that_the_texts_train(units, tmp_path):
    texts = ['She said "no | yes", then # left', "Straße and İzmir - 1.50 \\ if", "don't 你好 rule space"] * 2
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
    (tmp_path / "m.kb").write_text(
        f'model chain: markov from "texts.txt" units = {units} order = 2 given text goal chain.next'
    )
    learned = expert.learn({"line": texts}, "line", "markov", units=units, order=2, texts="line").kb
    for text in [*texts, "she left"]:
        ours, theirs = learned.run({"line": text}), expert.load(tmp_path / "m.kb").run({"text": text})
        assert ours.log_likelihood("chain") == pytest.approx(theirs.log_likelihood("chain"))
        assert ours.marginals("chain")["next"] == pytest.approx(theirs.marginals("chain")["next"])


@pytest.mark.parametrize("kind", ["hmm", "kalman", "markov"])
def test_the_table_can_be_run_as_it_is(kind, command, tmp_path):
    rows = [f"{day},{'?' if day == 4 else day * day % 5}" for day in range(30)]
    (tmp_path / "t.csv").write_text("\n".join(["day,until", *rows]))
    assert command("learn", "t.csv", "--target", "until", "--kind", kind, "-o", "t.kb").status == 0
    ran = command("run", "t.kb", "t.csv")
    assert (ran.status, len(ran.out.splitlines())) == (0, 31)
    assert len({line.split(",", 2)[2] for line in ran.out.splitlines()[1:]}) > 2


@pytest.mark.parametrize(
    ("values", "kind", "settings", "message"),
    [
        ([1.5] * 9, "hmm", {}, "only one value"),
        ([1.5, 2.5], "hmm", {"states": 3}, "too few for 3 states"),
        ([1.5, 2.5, 0.1], "kalman", {"states": 3}, "1 state"),
        ([1.5, 2.5], "kalman", {}, "too few values"),
        (list(np.arange(9) / 10), "kalman", {"states": 2}, "straight line"),
        ([1.5, 2.5, 1.5], "markov", {}, "measurements"),
        (["_gap", "a"] * 4, "markov", {}, "keeps for itself"),
        ([1.5, 2.5, 0.1], "hmm", {"sequence": "row"}, "only one row"),
    ],
)
def test_data_that_cannot_be_used_is_refused(values, kind, settings, message):
    with pytest.raises(expert.ExpertError, match=message):
        expert.learn({"y": values, "row": list(range(len(values)))}, "y", kind, **settings)
