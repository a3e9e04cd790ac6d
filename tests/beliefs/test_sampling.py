"""The samplers and synthetic cases, against enumeration and exact inference."""

import csv
import io
import json
import math
import pickle
from collections import Counter

import numpy as np
import pytest

import expert
from expert.beliefs import Form
from tests.support.models.networks import (
    LAWN,
    given,
    grid,
    random_case,
    random_network,
    shared_network,
    summed,
    weighed,
    written,
)

METHODS = ["direct", "rejection", "likelihood_weighting", "gibbs"]


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_rain_given_sprinkler_and_wet(method):
    result = expert.loads(f"{LAWN} method = {method} goal lawn.rain").run({"sprinkler": True, "wet": True})
    error = result.standard_errors("lawn.rain")["yes"]
    assert abs(result.probability("lawn.rain") - 0.320388) < 3 * error < 0.025
    assert 4000 < result.effective_samples("lawn") <= 20000 and result.has_mixed()
    (remark,) = result.approximate
    assert method.replace("_", " ") in remark.lower() and f"{result.effective_samples():,.0f}" in remark
    assert "too large" not in remark and "unreliable" not in remark


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_the_errors_are_the_size_of_the_misses(method):
    misses = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        options, joint = random_network(random, zeros=0)
        case = random_case(random, joint.shape, [0, 0, 0, 2, 0, 0, 1])
        model = written(**options, method=method, seed=float(seed), samples=6000.0)
        belief, truth = given(model, case), weighed(joint, case)
        assert belief.log_evidence[0] == pytest.approx(math.log(truth.sum()), abs=0.15)
        together = belief.joint([("v3", None), ("v0", None)])[..., 0]
        assert together == pytest.approx(summed(truth, "v3", "v0"), abs=0.06)
        for name in ("v0", "v1", "v2", "v3", "v4", "v5"):
            if len((found := belief.marginal(name)).error) > 1:
                misses += ((found.probabilities[:, 0] - summed(truth, name)) / found.error[:, 0]).tolist()
    assert 0.75 < np.std(misses) < 1.25 and np.abs(misses).max() < 4.5


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_tables_with_zeros_give_honest_errors_or_impossibility(method):
    impossible = 0
    for seed in range(25):
        random = np.random.default_rng(seed)
        options, joint = random_network(random, zeros=0.4)
        case = random_case(random, joint.shape, [0, 0, 0, 0, 2, 0, 1])
        belief, truth = given(written(**options, method=method, samples=4000.0), case), weighed(joint, case)
        impossible += not truth.any()
        assert (belief.log_evidence[0] == -np.inf) == (not truth.any())
        for name in options if truth.any() else ():
            found, exact = belief.marginal(name), summed(truth, name)
            assert (abs(found.probabilities[:, 0] - exact) <= 4.5 * found.error[:, 0] + 1e-12).all()
            assert not found.probabilities[exact == 0].any()
    assert impossible


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_a_seed_fixes_the_estimate_alone_in_a_table_and_after_pickling(method):
    kb = expert.loads(f"{LAWN} goal lawn.rain").using(method, samples=4000, seed=3)
    alone = kb.run({"wet": True}).probability("lawn.rain")
    assert kb.run_table({"wet": [False, True, None]})["lawn.rain_p"][1] == pytest.approx(alone, abs=1e-9)
    assert pickle.loads(pickle.dumps(kb)).run({"wet": True}).probability("lawn.rain") == alone
    assert kb.using(seed=4).run({"wet": True}).probability("lawn.rain") != alone
    assert kb.using("exact").run({"wet": True}).effective_samples() is None
    with pytest.raises(expert.Contradiction):
        kb.run({"wet": True, "rain": False, "sprinkler": False})


@pytest.mark.slow
def test_gibbs_is_the_same_compiled_and_not(monkeypatch):
    found = []
    for mode in ("interpreted", "compiled"):
        monkeypatch.setenv("EXPERT_KERNELS", mode)
        found.append(expert.loads(f"{LAWN} method = gibbs samples = 100").run({"wet": True}).marginals())
    assert found[0] == found[1]


def test_rejection_keeps_as_many_as_asked_where_direct_sampling_keeps_what_fits():
    kb = expert.loads(LAWN)
    assert kb.using("rejection").run({"sprinkler": True}).effective_samples() == 20000
    assert kb.using("direct").run({"sprinkler": True}).effective_samples() == pytest.approx(6000, abs=250)


@pytest.mark.parametrize("case", [{"xray": "yes"}, {"dysp": "no"}, {"xray": "no", "smoke": "no"}])
def test_gibbs_says_that_either_traps_it_in_asia(case):
    kb = shared_network("asia")
    result, exact = kb.using("gibbs").run(case), kb.run(case)
    assert not result.has_mixed() and "have not mixed" in result.approximate[0]
    assert result.effective_samples() <= 32
    for name, own in exact.marginals().items():
        assert abs(result.probability(name, "yes") - own["yes"]) <= 3 * result.standard_errors(name)["yes"]


def test_gibbs_notices_a_likely_region_in_which_no_counted_chain_starts():
    copy, sign = grid("rare yes", "yes 1", "no 0"), grid("copy yes", "yes 0.9", "no 1e-12")
    belief = given(written(rare=1e-9, copy=copy, sign=sign, method="gibbs"), {"sign": "yes"})
    assert not belief.has_mixed and belief.marginal("rare").error[0, 0] == 0.5


def test_gibbs_finds_evidence_that_weighting_never_meets_and_does_not_underflow():
    signs = {f"s{number}": grid("rare yes", "yes 0.01", "no 0") for number in range(300)}
    model = written(rare=1e-12, **signs, method="gibbs", samples=100.0)
    belief = given(model, dict.fromkeys(signs, "yes"))
    assert belief.marginal("rare").probabilities[0, 0] == 1 and belief.log_evidence[0] > -np.inf


def test_gibbs_passes_through_noisy_or():
    options = {"a": 0.2, "b": 0.3, "c": 0.1, "sign": Form("noisy_or", {"a": 0.8, "b": 0.5, "c": 0.9})}
    found, exact = (given(written(**options, method=each), {"sign": "yes"}) for each in ("gibbs", "exact"))
    assert found.has_mixed and found.marginals() == pytest.approx(exact.marginals(), abs=0.04)


def test_unlikely_evidence_widens_the_errors_and_says_so():
    kb = shared_network("alarm")
    names = "PCWP PAP BP HRBP MINVOL HREKG HRSAT HISTORY CVP EXPCO2 PRESS".split()
    case = dict(
        zip(names, "NORMAL NORMAL NORMAL NORMAL ZERO NORMAL LOW TRUE HIGH LOW ZERO".split(), strict=True)
    )
    exact = kb.run(case).probability("VENTTUBE", "ZERO")
    for seed in range(4):
        result = kb.using("likelihood_weighting", seed=seed).run(case)
        assert (
            abs(result.probability("VENTTUBE", "ZERO") - exact)
            < 2 * result.standard_errors("VENTTUBE")["ZERO"]
        )
        assert "unreliable" in result.approximate[0]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("method = gibs", "Did you mean gibbs"),
        ("method = [gibbs]", "method is a name"),
        ("method = exact memory = 0", "too large to work out exactly"),
        ("intervene = [sprinker]", "Did you mean sprinkler"),
    ],
)
def test_a_bad_setting_is_named(option, message):
    with pytest.raises(expert.LoadError, match=message):
        expert.loads(LAWN + option)


def test_a_node_may_be_called_method():
    assert list(written(method={"a": 0.5, "b": 0.5}, intervene=0.5).variables) == ["method", "intervene"]


# Synthetic cases


def test_cases_follow_the_joint_distribution():
    options, joint = random_network(np.random.default_rng(2), 5)
    columns = written(**options).sample(25000, 1)
    counts = Counter(zip(*(columns[f"v{node}"] for node in range(5)), strict=True))
    for place in np.ndindex(joint.shape):
        expected = 25000 * joint[place]
        assert abs(counts[tuple(f"s{each}" for each in place)] - expected) <= 5 * math.sqrt(expected)


def test_the_command_writes_the_cases_that_python_draws(command, tmp_path):
    (tmp_path / "lawn.kb").write_text(LAWN)
    kb = expert.loads(LAWN)
    columns = kb.sample(10_050, seed=7)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    assert (
        list(csv.DictReader(io.StringIO(command("sample", "lawn.kb", "-n", 10_050, "--seed", 7).out))) == rows
    )
    assert json.loads(command("sample", "lawn.kb", "-n", 9, "--seed", 7, "--json").out) == rows[:9]
    assert kb.sample(50)["wet"].tolist() != columns["wet"][:50].tolist()
    assert command("sample", "lawn.kb", "-n", 9, "-o", "cases.tsv").status == 0
    assert command("run", "lawn.kb", "cases.tsv", "--goal", "lawn.rain").out.count("\n") == 10


def test_a_state_that_looks_like_a_formula_stays_text(command, tmp_path):
    (tmp_path / "odd.kb").write_text('model m: bayes_net x = ["=1+1": 1, b: 0]')
    assert command("sample", "odd.kb", "-n", 1).out == "x\n'=1+1\n"


def test_a_series_can_be_drawn_too(command):
    assert command("sample", "tree_rings", "-n", 12).out.count("\n") == 13


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lawn.kb -n 0", "whole number from 1"),
        ("lawn.kb -n 1 --seed -1", "whole number from 0"),
        ("lawn.kb -n 1 --model yard", "Use lawn"),
        ("lawn.kb -n 1 -o lawn.kb", "would be lost"),
        ("lawn.kb -n 1 -o cases.doc", "Name a .csv"),
        ("car -n 1", "no model that can draw"),
    ],
)
def test_bad_requests_for_cases(command, tmp_path, arguments, message):
    (tmp_path / "lawn.kb").write_text(LAWN)
    done = command("sample", *arguments.split())
    assert (done.status, done.out) == (2, "") and message in done.err
    assert (tmp_path / "lawn.kb").read_text() == LAWN


@pytest.mark.parametrize("rare", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("signs", [1, 3, 5])
def test_the_default_sampler_finds_a_rare_cause_with_no_memory_for_the_posterior(rare, signs):
    nodes = {f"s{number}": Form("noisy_or", {"cause": 0.9, "leak": 0.01}) for number in range(signs)}
    belief = given(written(cause=rare, **nodes, memory=0.0), dict.fromkeys(nodes, "yes"))
    present, absent = rare * 0.901**signs, (1 - rare) * 0.01**signs
    found = belief.marginal("cause")
    assert not belief.is_exact
    assert found.probabilities[0, 0] == pytest.approx(present / (present + absent), rel=0.25)
    assert abs(found.probabilities[0, 0] - present / (present + absent)) <= 4 * found.error[0, 0]
    assert belief.log_evidence[0] == pytest.approx(math.log(present + absent), abs=0.25)
