import csv
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from expert.beliefs import At, Evidence, Layout, ModelError
from expert.errors import ExpertError
from tests.support.helpers import SHARED
from tests.support.models.gaussians import (
    CART,
    GAP,
    build,
    check,
    evidence,
    random_case,
    seeing,
    singular_problem,
)

NILE = SHARED / "tables/nile.csv"
TANK = {
    "states": ["level"],
    "start": [0],
    "start_covariance": [[1e7]],
    "transition": [[1]],
    "process_noise": [[1469.1]],
    "observation": [[1]],
    "observation_noise": [[15099]],
}


@pytest.mark.skipif(not NILE.exists(), reason="needs the Nile's flow")
def test_the_nile(mode):
    flows = [float(row[-1]) for row in list(csv.reader(NILE.read_text().splitlines()))[1:]]
    level = seeing(TANK, flows).marginal("level")
    assert_allclose(
        [level.mean, level.sd, level.above(900, False)], [[798.370], [63.4993], [0.0547454]], rtol=2e-6
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_block_with_controls_and_gaps_matches_the_joint_gaussian(mode, seed):
    random = np.random.default_rng(seed)
    cases = [random_case(random, length) for length in (4, 0, 1, 4)]
    cases.append(cases[-1] * 2)
    cuts = [2, 0, 0, 3, 3]
    belief = (
        build(CART)
        .prior(5)
        .observe(evidence(CART, *(case[:cut] for case, cut in zip(cases, cuts, strict=True))))
    )
    belief = belief.observe(evidence(CART, *(case[cut:] for case, cut in zip(cases, cuts, strict=True))))
    for place, case in enumerate(cases):
        check(CART, belief, place, case)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("vague", "process", "sensor"), [(1e12, 1e-12, 1e-12), (1e20, 0, 1e-6), (1e30, 1, 1), (1e16, 1e-8, 0)]
)
def test_a_vague_start_with_tiny_noise(mode, vague, process, sensor):
    eye = np.eye(2)
    options = CART | {
        "start_covariance": vague * eye,
        "process_noise": process * eye,
        "observation_noise": sensor * eye,
    }
    case = np.array([[1, GAP, 0], [GAP, 3, GAP], [4.2, GAP, 0], [5.8, 6.6, 0]])
    case[:, :2] += 1e-6
    case[1, 1] += 0.4
    check(options, seeing(options, case), 0, case, tolerance=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_singular_covariances(mode, seed):
    options, case = singular_problem(seed)
    check(options, seeing(options, case), 0, case, floor=1e-9)


@pytest.mark.slow
def test_exact_readings_must_agree(mode):
    options = TANK | {"process_noise": [[0]], "observation_noise": [[0]]}
    assert_allclose(seeing(options, [0.1, 0.1, 0.1]).log_evidence, seeing(options, [0.1]).log_evidence)
    belief = seeing(options, [0.1, 0.1001])
    assert belief.log_evidence[0] == -np.inf and np.isfinite(belief.history("level").mean).all()


@pytest.mark.slow
@pytest.mark.parametrize("gaps", [0, 0.01, 0.3])
def test_a_long_series_matches_statsmodels(monkeypatch, gaps):
    monkeypatch.setenv("EXPERT_KERNELS", "compiled")
    peers = pytest.importorskip("statsmodels.tsa.statespace.kalman_smoother")
    random = np.random.default_rng(0)
    case = np.where(random.random((3000, 3)) < gaps, GAP, random.normal(size=(3000, 3)))
    peer = peers.KalmanSmoother(2, 2, tolerance=0)
    peer.bind(case[:, :2].copy())
    peer.design, peer.obs_cov, peer.transition = (
        CART["observation"],
        CART["observation_noise"],
        CART["transition"],
    )
    peer.selection, peer.state_cov = np.eye(2), CART["process_noise"]
    peer.state_intercept = CART["control"] * np.nan_to_num(case[:, 2])
    peer.initialize_known(np.array(CART["start"], float), np.array(CART["start_covariance"], float))
    expected, belief = peer.smooth(), build(CART).prior(1)
    for part in np.split(case, [1, 2, 500, *range(2600, 3000)]):
        belief = belief.observe(evidence(CART, part))
    assert belief.log_evidence[0] == pytest.approx(expected.llf, rel=1e-11)
    for place, name in enumerate(CART["states"]):
        assert_allclose(belief.history(name).mean, expected.smoothed_state[place], atol=1e-9)
        assert_allclose(belief.history(name).sd ** 2, expected.smoothed_state_cov[place, place], rtol=1e-9)
    history = belief.history("right")
    for step in range(40):
        right = belief.marginal("right", At(step + 1))
        assert_allclose([history.mean[step], history.sd[step]], [right.mean[0], right.sd[0]])


@pytest.mark.slow
def test_far_steps(mode):
    belief = seeing(TANK, [5] + [GAP] * 2500)
    known, far = 1 / (1 / 1e7 + 1 / 15099), 10**6
    assert_allclose(
        belief.marginal("observations", At(far, True)).sd ** 2, known + (far + 2500) * 1469.1 + 15099
    )
    assert_allclose(belief.joint([("level", At(2)), ("level", At(2400))])[1][0, 1], known + 1469.1)


def test_overflow_is_an_error_rather_than_nan(mode):
    options = TANK | {"transition": [[10]]}
    with pytest.raises(ExpertError, match="too large"):
        seeing(options, [1]).marginal("level", At(1000, True))
    with pytest.raises(ExpertError, match="too large"):
        _ = seeing(options, [1] + [GAP] * 400 + [1]).log_evidence
    with pytest.raises(ExpertError, match="cannot be inf"):
        seeing(TANK, [math.inf])


@pytest.mark.slow
def test_variables_and_empty_series():
    variables = build(CART).variables
    assert [name for name, each in variables.items() if each.takes_evidence] == ["left", "right", "thrust"]
    assert [name for name, each in variables.items() if not each.is_readable] == ["thrust"]
    assert seeing(TANK, []).history("level").mean.shape == (0,)
    one_sensor = Evidence(1, Layout([]), series={"left": np.array([[5.0]])})
    assert_allclose(build(CART).prior(1).observe(one_sensor).marginal("place").mean, 4)


@pytest.mark.parametrize(
    ("changes", "message", "option"),
    [
        ({"process_noise": [[1, 2], [2, 1]]}, "positive semi-definite", "process_noise"),
        ({"process_noise": [[1e12, 2], [2, 1e-12]]}, "positive semi-definite", "process_noise"),
        ({"start_covariance": [[0, 1e-9], [1e-9, 1]]}, "positive semi-definite", "start_covariance"),
        ({"start_covariance": [[1, 0], [0, -1e-20]]}, "negative variance", "start_covariance"),
        ({"observation_noise": [[1, 0.5], [0.4, 1]]}, "not symmetric", "observation_noise"),
        ({"observation": [[1, 0]]}, "2 by 2", "observation"),
        ({"sensors": None}, "1 by 2", "observation"),
        ({"control": None}, "go together", "controls"),
        ({"controls": None}, "go together", "control"),
        ({"sensors": ["left", "Speed"]}, "both the states and the sensors", "sensors"),
        ({"control_gaps": "last"}, "can only be zero", "control_gaps"),
        ({"transition": None}, "needs transition", None),
    ],
)
def test_bad_options(changes, message, option):
    with pytest.raises(ModelError, match=message) as caught:
        build(CART, **changes)
    assert caught.value.option == option
