import itertools
import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from expert.beliefs import At, Evidence, Layout, ModelError, SheetFile, Specification, Variable, hmm
from expert.errors import ExpertError

GAP = math.nan
RINGS = {
    "states": ["hot", "cold"],
    "start": [0.6, 0.4],
    "transition": [[0.7, 0.3], [0.4, 0.6]],
    "symbols": ["small", "medium", "large"],
    "emission": [[0.1, 0.4, 0.5], [0.7, 0.2, 0.1]],
}
STUCK = {"states": ["a", "b"], "start": [0.5, 0.5], "transition": [[1.0, 0.0], [0.0, 1.0]]}


def build(options, **changes):
    return hmm.build(Specification({k: v for k, v in (options | changes).items() if v is not None}))


def evidence(*cases, name="observations"):
    values = np.full((max(map(len, cases)), len(cases)), GAP)
    for place, case in enumerate(cases):
        values[: len(case), place] = case
    return Evidence(len(cases), Layout([]), series={name: values}, lengths=np.array(list(map(len, cases))))


def seeing(model, values):
    return model.prior(1).observe(evidence(values, name=list(model.variables)[-1]))


def chances(belief, at=None, name="state"):
    return belief.marginal(name, at).probabilities[:, 0]


def random_options(random, size, is_normal, sparseness=0.0):
    def rows(count, width):
        table = random.random((count, width)) * (random.random((count, width)) >= sparseness)
        table[np.arange(count), random.integers(width, size=count)] += 0.1
        return (table / table.sum(1, keepdims=True)).tolist()

    options = {
        "states": [f"s{n}" for n in range(size)],
        "start": rows(1, size)[0],
        "transition": rows(size, size),
    }
    if is_normal:
        return options | {
            "mean": random.normal(0, 2, size).tolist(),
            "sd": random.uniform(0.5, 2, size).tolist(),
        }
    return options | {"symbols": ["x", "y", "z"], "emission": rows(size, 3)}


def enumerated(options, values, steps):
    """The joint probability of each path of so many steps and the values."""
    size = len(options["states"])
    table = np.zeros((size,) * steps)
    for path in itertools.product(range(size), repeat=steps):
        weight = options["start"][path[0]] * math.prod(
            options["transition"][a][b] for a, b in itertools.pairwise(path)
        )
        for state, value in zip(path, values, strict=False):
            if math.isnan(value):
                continue
            if "emission" in options:
                weight *= options["emission"][state][int(value)]
            else:
                mean, sd = options["mean"][state], options["sd"][state]
                weight *= math.exp(-(((value - mean) / sd) ** 2) / 2) / sd / math.sqrt(math.tau)
        table[path] = weight
    return table


@pytest.mark.slow
def test_tree_rings(mode):
    belief = seeing(build(RINGS), [0, 1, 0, 2])
    assert_allclose(np.exp(belief.log_evidence), [0.0096296])
    assert_allclose(
        belief.history("state").probabilities[0], [0.18817, 0.519432, 0.228878, 0.803979], atol=1e-6
    )
    assert chances(belief, At(1, True))[0] == pytest.approx(0.641194, abs=1e-6)
    assert belief.most_probable("state").tolist() == [1, 1, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_everything_matches_enumeration(mode, seed):
    """Blocks of cases with different lengths, which arrive in two parts."""
    random = np.random.default_rng(seed)
    is_normal, steps = seed % 3 == 0, 6
    options = random_options(random, 2 + seed % 2, is_normal, sparseness=0.5 * (seed % 4 > 1))
    model = build(options)
    cases = [
        np.where(
            random.random(n) < 0.25, GAP, random.normal(0, 2, n) if is_normal else random.integers(3, size=n)
        )
        for n in random.permutation([0, 1, 3, 4, 4])
    ]
    cuts = [random.integers(len(case) + 1) for case in cases]
    belief = model.prior(5).observe(evidence(*(case[:cut] for case, cut in zip(cases, cuts, strict=True))))
    belief = belief.observe(evidence(*(case[cut:] for case, cut in zip(cases, cuts, strict=True))))
    ats = [None, At(2, True), At(1), At(3), At(5), At(1, True)]
    wanted = [[ats[n] for n in random.choice(6, 3)] for _ in range(3)]
    joints = [belief.joint([("state", at) for at in each]) for each in wanted]
    assert not any(np.isnan(joint).any() for joint in joints)
    for place, case in enumerate(cases):
        paths = enumerated(options, case, steps)
        if not paths.any():
            assert belief.log_evidence[place] == -np.inf
            continue
        assert belief.log_evidence[place] == pytest.approx(math.log(paths.sum()), abs=1e-12)
        paths /= paths.sum()
        axis = {at: max(1, len(case) if at is None else at.step + at.is_ahead * len(case)) - 1 for at in ats}
        for at in ats:
            expected = np.einsum(paths, range(steps), [axis[at]])
            assert_allclose(belief.marginal("state", at).probabilities[:, place], expected, atol=1e-12)
            seen, found = [*case, *[GAP] * steps][axis[at]], belief.marginal("observations", at)
            if is_normal:
                mean = expected @ options["mean"]
                variance = expected @ (np.square(options["sd"]) + np.square(options["mean"] - mean))
                right = (mean, variance**0.5) if math.isnan(seen) else (seen, 0)
                assert_allclose((found.mean[place], found.sd[place]), right, atol=1e-12)
            else:
                right = expected @ options["emission"] if math.isnan(seen) else np.arange(3) == seen
                assert_allclose(found.probabilities[:, place], right, atol=1e-12)
        for each, joint in zip(wanted, joints, strict=True):
            expected = np.zeros(joint.shape[:-1])
            np.add.at(expected, tuple(np.indices(paths.shape)[axis[at]] for at in each), paths)
            assert_allclose(joint[..., place], expected, atol=1e-12)
        if len(case):
            paths = enumerated(options, case, len(case))
            assert paths[tuple(seeing(model, case).most_probable("state"))] == pytest.approx(paths.max())


def test_a_joint_may_hold_observations(mode):
    belief = seeing(build(RINGS), [0, GAP, 2])
    joint = belief.joint(
        [("observations", At(1, True)), ("observations", At(2)), ("state", At(1)), ("observations", None)]
    )
    for ahead, second in itertools.product(range(3), repeat=2):
        expected = enumerated(RINGS, [0, second, 2, ahead], 4).sum((1, 2, 3)) / np.exp(belief.log_evidence)
        assert_allclose(joint[ahead, second, :, :, 0], np.outer(expected, [0, 0, 1]))
    assert_allclose(belief.history("observations").probabilities[:, 1], joint.sum((0, 2, 3, 4)))
    with pytest.raises(ExpertError, match="one step at a time"):
        seeing(build(STUCK, mean=[0.0, 1.0], sd=[1.0, 1.0]), [0]).joint(
            [("state", None), ("observations", None)]
        )


@pytest.mark.slow
@pytest.mark.parametrize(("size", "steps"), [(2, 100_000), (7, 1000), (35, 1000)])
@pytest.mark.parametrize("is_normal", [False, True])
def test_long_series_match_hmmlearn(compiled, size, steps, is_normal):
    peers = pytest.importorskip("hmmlearn.hmm")
    random = np.random.default_rng(size)
    options = random_options(random, size, is_normal)
    if is_normal:
        peer, values = peers.GaussianHMM(size), random.normal(0, 3, steps) * random.choice([1, 30], steps)
        peer.means_, peer.covars_ = np.c_[options["mean"]], np.c_[options["sd"]] ** 2
    else:
        peer, values = peers.CategoricalHMM(size), random.integers(3, size=steps)
        peer.emissionprob_ = np.array(options["emission"])
    peer.startprob_, peer.transmat_ = np.array(options["start"]), np.array(options["transition"])
    belief = seeing(build(options), values)
    assert belief.log_evidence[0] == pytest.approx(peer.score(values[:, None]), rel=1e-10)
    assert_allclose(belief.history("state").probabilities.T, peer.predict_proba(values[:, None]), atol=1e-6)
    path = belief.most_probable("state")
    emitted = peer._compute_log_likelihood(values[:, None])[np.arange(steps), path].sum()
    score = math.log(peer.startprob_[path[0]]) + np.log(peer.transmat_[path[:-1], path[1:]]).sum() + emitted
    assert score == pytest.approx(peer.decode(values[:, None])[0], rel=1e-10)


@pytest.mark.slow
def test_a_state_that_was_all_but_ruled_out_comes_back(mode):
    steps = 100_000 if mode == "compiled" else 600
    model = build(STUCK, symbols=["x", "y", "z"], emission=[[0.9, 0.1, 0.0], [0.1, 0.8, 0.1]])
    faded = seeing(model, [0] * steps)
    assert_allclose(chances(faded), [1, 0])
    for belief in faded.observe(evidence([2])), seeing(model, [2] + [0] * steps):
        assert belief.log_evidence[0] == pytest.approx(math.log(0.5) + (steps + 1) * math.log(0.1))
        assert_allclose(belief.history("state").probabilities[1], 1)
        assert belief.most_probable("state").all()
        assert_allclose(belief.joint([("state", At(2)), ("state", At(steps))])[..., 0], [[0, 0], [0, 1]])
    even = build(STUCK, start=[0.3, 0.7], symbols=["x", "y"], emission=[[0.9, 0.1], [0.1, 0.9]])
    assert_allclose(seeing(even, [0] * steps + [1] * steps).history("state").probabilities[0], 0.3, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_sparse_models_with_wild_values_match_plain_logarithms(mode, seed):
    random = np.random.default_rng(seed)
    options = random_options(random, 7, True, sparseness=0.85)
    values = random.normal(0, 1, 150) * random.choice([1, 20, 60], 150)
    with np.errstate(divide="ignore"):
        start, moves = np.log(options["start"]), np.log(options["transition"])
    sd = np.array(options["sd"])
    logs = -(((values[:, None] - options["mean"]) / sd) ** 2) / 2 - np.log(sd * math.sqrt(math.tau))
    forward, backward = [start + logs[0]], [np.zeros(7)]
    for row, later in zip(logs[1:], logs[:0:-1], strict=True):
        forward.append(np.logaddexp.reduce(forward[-1][:, None] + moves) + row)
        backward.append(np.logaddexp.reduce(moves + later + backward[-1], 1))
    total, belief = np.logaddexp.reduce(forward[-1]), seeing(build(options), values)
    assert belief.log_evidence[0] == pytest.approx(total, rel=1e-12)
    assert_allclose(
        belief.history("state").probabilities.T, np.exp(np.add(forward, backward[::-1]) - total), atol=1e-8
    )


@pytest.mark.parametrize("far", [1e3, 1e9, 1e20, 1e150])
def test_a_value_far_in_the_tails_picks_the_nearer_state(mode, far):
    belief = seeing(
        build(RINGS, emission=None, symbols=None, mean=[0.0, 1.0], sd=[1.0, 1.0]), [far, -far, 0.5]
    )
    assert belief.log_evidence[0] == pytest.approx(-(far**2), rel=1e-2)
    assert_allclose(belief.history("state").probabilities[0], [0, 1, 0.7], atol=1e-12)
    assert belief.most_probable("state").tolist() == [1, 0, 0]


def test_impossible_evidence_gives_no_nan(mode):
    chain, normal = build(STUCK), build(STUCK, mean=[0.0, 1.0], sd=[1.0, 2.0])
    for belief in seeing(chain, [0, 1, 0]), seeing(normal, [0, 1e200, 0]):
        assert belief.log_evidence[0] == -np.inf
        assert_allclose(belief.history("state").probabilities.sum(0), 1)
        assert set(belief.most_probable("state")) <= {0, 1}


def test_a_plain_chain_takes_its_own_states(mode):
    model = build({"states": ["vowel", "consonant"], "transition": [[0.128, 0.872], [0.663, 0.337]]})
    assert list(model.variables) == ["state"] and model.variables["state"].is_input
    stationary = chances(model.prior(1), None)
    assert stationary[0] == pytest.approx(0.43192, abs=1e-5)
    belief = seeing(model, [0, GAP, 0])
    twice = 0.128**2 + 0.872 * 0.663
    assert_allclose(np.exp(belief.log_evidence), stationary[0] * twice)
    assert chances(belief, At(2))[0] == pytest.approx(0.128**2 / twice)
    assert belief.most_probable("state").tolist() == [0, 1, 0]
    for far in 10**6, 10**30:
        assert_allclose(chances(belief, At(far, True)), stationary, rtol=1e-12)


@pytest.mark.parametrize(
    ("transition", "expected"),
    [
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [1 / 3] * 3),
        ([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 1, 0]], [0, 2 / 3, 1 / 3]),
        ([[1, 1e-30, 0], [3e-30, 1, 1e-30], [0, 1e-30, 1]], [0.6, 0.2, 0.2]),
    ],
)
def test_stationary_starts(transition, expected):
    model = build(
        {"states": ["a", "b", "c"], "start": "Stationary", "transition": np.array(transition, float).tolist()}
    )
    assert_allclose(chances(model.prior(1)), expected)


def test_symbols_come_from_the_declared_series():
    options = {name: value for name, value in RINGS.items() if name != "symbols"}
    model = hmm.build(
        Specification(options, declared=lambda name: Variable(name, ("s", "m", "l"), over_time=True))
    )
    assert model.variables["observations"].states == ("s", "m", "l")
    assert not model.variables["state"].is_input


@pytest.mark.parametrize(
    ("changes", "message", "option", "row"),
    [
        ({"transition": [[0.7, 0.3], [0.4, 0.5]]}, "sum to 0.9", "transition", 1),
        ({"transition": [[0.7, 0.3]]}, "2 by 2", "transition", None),
        ({"emission": [[0.5, 0.5], [0.5, 0.5]]}, "2 by 3", "emission", 0),
        ({"symbols": None}, "no names", "emission", None),
        ({"emission": None}, "needs emission", "symbols", None),
        ({"mean": [0.0, 1.0]}, "either", "mean", None),
        ({"emission": None, "symbols": None, "sd": [1.0, 1.0]}, "go together", "sd", None),
        ({"emission": None, "symbols": None, "mean": [0.0, 1.0], "sd": [1.0, 0.0]}, "more than 0", "sd", 1),
        ({"start": "even"}, "2 numbers", "start", None),
        (STUCK | {"start": "stationary"}, "more than one stationary", "start", None),
        (STUCK | {"start": None}, "more than one stationary", "transition", None),
        ({"emision": 1.0}, "no option", "emision", None),
    ],
)
def test_bad_options(changes, message, option, row):
    with pytest.raises(ModelError, match=message) as caught:
        build(RINGS, **changes)
    assert (caught.value.option, caught.value.row) == (option, row)


def test_a_file_and_an_unknown_symbol_are_refused():
    with pytest.raises(ModelError, match="not read from a file"):
        hmm.build(Specification(RINGS, SheetFile("rings.csv", b"")))
    with pytest.raises(ExpertError, match="cannot be 3, at step 2"):
        seeing(build(RINGS), [0, 3])


@pytest.mark.slow
def test_a_stream_keeps_earlier_beliefs_and_little_but_its_data(compiled):
    model, values = build(RINGS), np.random.default_rng(0).integers(3, size=10_000)
    whole, steps = seeing(model, values), [evidence([symbol]) for symbol in range(3)]
    expected, belief = whole.history("state").probabilities, model.prior(1)
    tracemalloc.start()
    for place, value in enumerate(values):
        if place == 700:
            early = belief
        belief.observe(steps[value - 1])
        belief = belief.observe(steps[value])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    later = belief.observe(steps[0])
    later.marginal("observations"), later.marginal("state", At(5, True)), later.log_evidence
    later.joint([("state", None), ("state", At(1, True))])
    working = tracemalloc.get_traced_memory()[1] - held
    tracemalloc.stop()
    assert held < 2 * values.nbytes and working < values.nbytes / 3
    assert_allclose(belief.log_evidence, whole.log_evidence)
    assert_allclose(belief.history("state").probabilities, expected)
    assert_allclose(
        early.history("state").probabilities, seeing(model, values[:700]).history("state").probabilities
    )
