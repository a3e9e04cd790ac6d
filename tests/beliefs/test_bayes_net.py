"""Inference in networks, against enumeration, pyAgrum and textbook values."""

import itertools
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from expert.beliefs import Evidence, Form
from expert.errors import LimitError, RuleError
from expert.util import switches
from tests.support.helpers import ROOT, SHARED
from tests.support.models.networks import (
    chance,
    evidence,
    given,
    grid,
    random_case,
    random_network,
    shared,
    summed,
    weighed,
    written,
)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["tree", "sparse tree", "elimination", "lines of descent", "logarithms"])
def test_random_networks_match_enumeration(way, mode, monkeypatch):
    if way == "sparse tree":
        monkeypatch.setattr(switches, "SMALLEST_SPARSE_CLIQUE", 1)
    elif way != "tree":
        monkeypatch.setattr(switches, "LARGEST_JUNCTION_TREE", 0)
    if way == "lines of descent":
        monkeypatch.setattr(switches, "WORK_FOR_A_FACTOR", 0)
    if way == "logarithms":
        monkeypatch.setattr("expert.beliefs.bayes_net.elimination.UNDERFLOW", 10)
    impossible = 0
    for seed in range(25):
        random = np.random.default_rng(seed)
        options, joint = random_network(random, zeros=0.5) if way == "sparse tree" else random_network(random)
        model = written(**options)
        kinds = random.choice(3, (3, joint.ndim), p=[0.6, 0.25, 0.15])
        cases = [random_case(random, joint.shape, kinds[place * (seed % 2)]) for place in range(3)]
        names = random.permutation(list(options))[:3].tolist()
        marginals, logs = given(model, *cases).marginals(), given(model, *cases).log_evidence
        one = given(model, *cases).marginal(names[0])
        together = given(model, *cases).joint([(name, None) for name in names])
        assert one.error is None
        assert all(np.isfinite(each).all() for each in (marginals, one.probabilities, together))
        for place, case in enumerate(cases):
            truth = weighed(joint, case)
            if not truth.any():
                impossible += 1
                assert logs[place] == -np.inf
                continue
            assert logs[place] == pytest.approx(math.log(truth.sum()), abs=1e-10)
            assert marginals[:, place] == pytest.approx(np.hstack([summed(truth, name) for name in options]))
            assert one.probabilities[:, place] == pytest.approx(summed(truth, names[0]))
            assert together[..., place] == pytest.approx(summed(truth, *names))
    assert 0 < impossible < 40


def test_a_large_block_gives_what_its_cases_give_alone():
    random = np.random.default_rng(1)
    options, joint = random_network(random, zeros=0)
    cases = [random_case(random, joint.shape, [0, 1, 0, random.integers(3), 0, 1, 0]) for _ in range(3000)]
    belief = given(written(**options), *cases)
    found = belief.marginal("v0").probabilities
    for place in range(0, 3000, 100):
        truth = weighed(joint, cases[place])
        assert found[:, place] == pytest.approx(summed(truth, "v0"))
        assert belief.log_evidence[place] == pytest.approx(math.log(truth.sum()))


def test_evidence_accumulates_and_leaves_earlier_beliefs_alone():
    model = written(rain=0.4)
    once = evidence(model, {"rain": [0.002, 0.001]})
    beliefs = [model.prior(1)]
    for _ in range(200):
        beliefs.append(beliefs[-1].observe(once))
    once.likelihoods[:] = 0
    assert [belief.marginals()[0, 0] for belief in beliefs[:3]] == pytest.approx([0.4, 8 / 14, 16 / 22])
    assert beliefs[-1].log_evidence[0] == pytest.approx(math.log(0.4) + 200 * math.log(0.002))


def test_a_joint_may_name_a_variable_twice():
    assert written(rain=0.4).prior(1).joint([("rain", None)] * 2)[..., 0].tolist() == [[0.4, 0], [0, 0.6]]


def test_a_joint_beyond_the_memory_is_refused():
    model = written(**{f"v{number}": 0.5 for number in range(50)})
    with pytest.raises(LimitError, match="memory"):
        model.prior(1).joint([(name, None) for name in model.variables])


SPRINKLER = {
    "cloudy": 0.5,
    "sprinkler": grid("cloudy yes", "yes 0.1", "no 0.5"),
    "rain": grid("cloudy yes", "yes 0.8", "no 0.2"),
    "wet": grid("sprinkler rain yes", "yes yes 0.99", "no no 0", "- - 0.9"),
}


def test_textbook_networks(mode):
    burglary = written(
        burglary=0.001,
        earthquake=0.002,
        alarm=grid("burglary earthquake yes", "yes yes 0.95", "yes no 0.94", "no yes 0.29", "no no 0.001"),
        john=grid("alarm yes", "yes 0.9", "no 0.05"),
        mary=grid("alarm yes", "yes 0.7", "no 0.01"),
    )
    assert chance(burglary, "burglary", john="yes", mary="yes") == pytest.approx(0.284172, abs=1e-6)
    lawn = written(**SPRINKLER)
    found = [chance(lawn, "wet"), chance(lawn, "sprinkler", wet="yes"), chance(lawn, "rain", wet="yes")]
    assert found == pytest.approx([0.6471, 0.429764, 0.707928], abs=1e-6)
    assert chance(lawn, "rain", wet="yes", sprinkler="yes") == pytest.approx(0.320388, abs=1e-6)


def test_asia(mode):
    asia = shared("networks/asia.bif")
    found = [chance(asia, "lung"), chance(asia, "lung", smoke="yes", xray="yes", dysp="yes")]
    found += [chance(asia, "bronc", dysp="yes", **more) for more in ({}, {"lung": "no"}, {"lung": "yes"})]
    assert found == pytest.approx([0.055, 0.72371, 0.83397, 0.85701, 0.63281], abs=1e-5)
    assert asia.connected(["dysp"], {"tub"}, set(), {"asia", "smoke"}) == {"smoke"}
    belief = given(asia, {"either": "yes", "lung": "no", "tub": "no"}, {})
    assert np.isfinite(belief.marginals()).all()
    assert belief.log_evidence.tolist() == [-np.inf, 0]


def test_two_tests_with_the_same_table_both_count():
    test = grid("user yes", "yes 0.99", "no 0.01")
    model = written(user=0.005, first=test, second=test)
    assert chance(model, "user", first="yes", second="yes") == pytest.approx(0.9801)


@pytest.mark.slow
@pytest.mark.parametrize(("cases", "mode"), [(1, "interpreted"), (1, "compiled"), (1000, "compiled")])
def test_hundreds_of_findings_that_pull_both_ways_do_not_underflow(cases, mode, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", mode)
    test = grid("ill yes", "yes 0.999", "no 0.001")
    model = written(ill=0.3, **{f"t{number}": test for number in range(402)})
    case = evidence(model, {f"t{number}": "yes" if number <= 200 else "no" for number in range(401)})
    belief = model.prior(cases).observe(Evidence(cases, case.layout, case.likelihoods.repeat(cases, 1)))
    total = 0.3 * 0.999 + 0.7 * 0.001
    ill = 0.3 * 0.999 / total
    assert belief.marginal("ill").probabilities[1] == pytest.approx(1 - ill)
    assert belief.marginal("t401").probabilities[1] == pytest.approx(ill * 0.001 + (1 - ill) * 0.999)
    assert belief.log_evidence == pytest.approx(200 * math.log(0.999 * 0.001) + math.log(total))


def test_evidence_whose_prior_underflows_is_still_possible():
    chain = {f"v{number}": grid(f"v{number - 1} yes", "yes 0.001", "no 0") for number in range(1, 150)}
    belief = given(written(v0=0.001, **chain), {"v149": "yes"})
    assert belief.marginal("v0").probabilities[:, 0].tolist() == [1, 0]
    assert belief.log_evidence[0] == pytest.approx(150 * math.log(0.001))


def test_noisy_or_stays_exact_with_dozens_of_shared_causes():
    strengths = {f"c{number}": 0.1 + number / 100 for number in range(60)}
    signs = {}
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(list(strengths)).tolist()
        signs[f"sign{seed}"] = Form("noisy_or", {"leak": 0.01} | {name: strengths[name] for name in order})
    model = written(**dict.fromkeys(strengths, 0.02), **signs, memory=2.0)
    assert list(model.variables) == [*strengths, *signs]
    assert model.prior(1).is_exact
    absent = 0.99 * math.prod(1 - 0.02 * strength for strength in strengths.values())
    assert chance(model, "sign0") == pytest.approx(1 - absent)
    despite = absent / (1 - 0.02 * 0.1) * 0.9
    assert chance(model, "c0", sign0="yes") == pytest.approx(0.02 * (1 - despite) / (1 - absent))


def test_connected_variables_are_those_that_can_move_the_target():
    for seed in range(40):
        random = np.random.default_rng(seed)
        options, joint = random_network(random, zeros=0)
        target, hard, soft, *unasked = random.permutation(list(options))[:6].tolist()
        kinds = [(name == hard) + 2 * (name == soft) for name in sorted(options)]
        truth = weighed(joint, random_case(random, joint.shape, kinds))
        expected = set()
        for name, count in itertools.product(unasked, range(3)):
            for others in itertools.combinations(set(unasked) - {name}, count):
                table = summed(truth, target, name, *others)
                table /= table.sum(0)
                if np.ptp(table, axis=1).max() > 1e-12:
                    expected.add(name)
        assert written(**options).connected([target], {hard}, {soft}, set(unasked)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        f"networks/{name}.bif"
        for name in "alarm andes cancer hepar2 pathfinder pigs win95pts munin1 link".split()
    ]
    + ["formats/alarm.bifxml", "formats/alarm.net", "formats/dog.bifxml", "formats/test2.net"],
)
def test_posteriors_match_pyagrum(name, monkeypatch):
    gum = pytest.importorskip("pyagrum")
    monkeypatch.setenv("EXPERT_KERNELS", "compiled")
    model, random = shared(name), np.random.default_rng(0)
    network = gum.loadBN(str(SHARED / name))
    gum.initRandom(1)
    generator = gum.BNDatabaseGenerator(network)
    generator.drawSamples(1)
    names = generator.varOrderNames()
    *hard, soft = random.permutation(len(names))[:5].tolist()
    case = {names[each]: generator.samplesLabelAt(0, each) for each in hard}
    case[names[soft]] = random.uniform(0.1, 1, len(model.variables[names[soft]].states)).tolist()
    belief = given(model, case)
    belief.marginals()
    assert belief.is_exact
    is_wide = "munin" in name or "link" in name
    peer = (gum.VariableElimination if is_wide else gum.LazyPropagation)(network)
    peer.setEvidence(case)
    for each in random.permutation(names)[:8].tolist() if is_wide else names:
        assert belief.marginal(each).probabilities[:, 0] == pytest.approx(
            peer.posterior(each).tolist(), abs=1e-6
        )


@pytest.mark.slow
def test_exact_inference_stays_within_its_memory():
    model = shared("networks/link.bif", memory=400.0)
    random = np.random.default_rng(0)
    belief = given(model, {name: random.random(len(each.states)) for name, each in model.variables.items()})
    assert belief.is_exact
    tracemalloc.start()
    try:
        belief.marginals()
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()


def test_estimates_lie_within_their_errors():
    misses = []
    for seed in range(15):
        random = np.random.default_rng(seed)
        options, joint = random_network(random, zeros=0)
        case = random_case(random, joint.shape, [0, 0, 0, 2, 0, 1, 1])
        belief, truth = given(written(**options, memory=0.0, seed=float(seed)), case), weighed(joint, case)
        assert not belief.is_exact
        assert belief.log_evidence[0] == pytest.approx(math.log(truth.sum()), abs=0.05)
        assert belief.joint([("v1", None), ("v0", None)])[..., 0] == pytest.approx(
            summed(truth, "v1", "v0"), abs=0.02
        )
        for name in ("v0", "v1", "v2", "v3"):
            found = belief.marginal(name)
            if len(found.error) > 1:
                misses += ((found.probabilities[:, 0] - summed(truth, name)) / found.error[:, 0]).tolist()
    assert 0.7 < np.std(misses) < 1.3


def test_an_estimate_depends_on_its_seed_and_not_on_its_block():
    model, case = written(**SPRINKLER, memory=0.0), {"wet": "yes", "sprinkler": "yes"}
    alone = given(model, case).marginal("rain").probabilities[0, 0]
    assert alone == pytest.approx(0.320388, abs=0.02)
    assert given(model, {"cloudy": "no"}, case, {}).marginal("rain").probabilities[0, 1] == alone
    assert chance(written(**SPRINKLER, memory=0.0, seed=1.0), "rain", **case) != alone


def test_sampling_never_mistakes_the_rare_for_the_impossible():
    model = written(rare=1e-12, sign=grid("rare yes", "yes 1", "no 0"), memory=0.0)
    assert model.prior(1).marginal("rare").error[0, 0] > 1e-12
    assert given(model, {"sign": "yes"}).marginal("rare").probabilities[0, 0] == 1
    assert given(model, {"sign": [0, 0]}).log_evidence[0] == -np.inf
    signs = {f"sign{number}": grid(f"rare{number} yes", "yes 1", "no 0") for number in range(5)}
    model = written(**{f"rare{number}": 1e-12 for number in range(5)}, **signs, memory=0.0)
    with pytest.raises(RuleError, match="none of 20,000 samples"):
        given(model, dict.fromkeys(signs, "yes")).marginal("rare0")


@pytest.mark.slow
def test_a_network_that_no_memory_could_hold_is_sampled():
    random = np.random.default_rng(0)
    causes = {f"c{number}": 0.1 for number in range(120)}
    signs = {
        f"s{number}": Form("noisy_or", dict.fromkeys(random.permutation(list(causes))[:5].tolist(), 0.5))
        for number in range(250)
    }
    found = written(**causes, **signs).prior(1).marginal("s0")
    assert abs(found.probabilities[1, 0] - 0.95**5) < 4 * found.error[1, 0] < 0.02


def too_wide(**nodes):
    """With a web of other nodes beside them, for which 10 kB are too few."""
    causes = [f"c{number}" for number in range(10)]
    pairs = {f"{a}_{b}": Form("noisy_or", {a: 0.5, b: 0.5}) for a, b in itertools.combinations(causes, 2)}
    return written(**nodes, **dict.fromkeys(causes, 0.1), **pairs, memory=0.01)


def test_a_sampled_network_finds_a_rare_cause():
    sign, later = grid("rare yes", "yes 0.9", "no 0.00000001"), grid("rare yes", "yes 1", "no 0")
    model = too_wide(rare=1e-6, sign=sign, later=later)
    belief, evidence = given(model, {"sign": "yes"}), 0.9e-6 + 1e-8 * (1 - 1e-6)
    assert not belief.is_exact and belief.log_evidence[0] == pytest.approx(math.log(evidence))
    assert belief.marginal("later").probabilities[0, 0] == pytest.approx(0.9e-6 / evidence, abs=0.003)
    impossible = given(model, {"rare": "no", "later": "yes"})
    assert impossible.log_evidence[0] == -np.inf and not np.isnan(impossible.marginals()).any()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_samples_of_a_conditioned_network_against_enumeration(seed):
    random = np.random.default_rng(seed)
    options, joint = random_network(random, zeros=0)
    case = random_case(random, joint.shape, [0, 0, 0, 2, 0, 1, 1])
    belief, truth = given(too_wide(**options), case), weighed(joint, case)
    assert not belief.is_exact and belief.log_evidence[0] == pytest.approx(math.log(truth.sum()))
    found = belief.joint([("v3", None), ("v0", None)])[..., 0]
    assert found == pytest.approx(summed(truth, "v3", "v0"), abs=0.015)


def test_too_few_telling_samples_give_no_answer():
    signs = {f"sign{number}": grid(f"rare{number} yes", "yes 0.9", "no 0.0001") for number in range(2)}
    model = written(rare0=0.001, rare1=0.001, **signs, memory=0.0)
    with pytest.raises(RuleError, match="20,000 samples of the network are worth only"):
        given(model, dict.fromkeys(signs, "yes")).marginal("rare0")


def test_a_small_network_does_without_numba(monkeypatch):
    monkeypatch.delenv("EXPERT_KERNELS", raising=False)
    code = (
        "import sys; from expert.beliefs import *; from expert.beliefs.bayes_net import build;"
        f"build(Specification({SPRINKLER!r})).prior(1).marginals(); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "False"
