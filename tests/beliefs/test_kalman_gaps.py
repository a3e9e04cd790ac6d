"""Many steps with frequent gaps, which are worked in plain covariances wherever that is accurate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from expert.beliefs import At
from expert.util import switches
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

EYE = np.eye(2)


pytestmark = pytest.mark.usefixtures("compiled")


def in_square_roots(options, case):
    """The belief as if no gaps were frequent enough for the plain smoother."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(switches, "PLAIN_STEPS_FOR_A_GAP", 0)
        belief = seeing(options, case)
        if len(case):
            belief.history("place")
    return belief


def check_among_many(options, case, **tolerances):
    fewer = [np.where(np.arange(len(case))[:, None] == n % 4, GAP, case) for n in range(99)]
    check(options, build(options).prior(100).observe(evidence(options, case, *fewer)), 0, case, **tolerances)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("vague", "process", "sensor"),
    [(1, 1, 1), (1e3, 1, 1), (1e12, 1e-12, 1e-12), (1e20, 0, 1e-6), (1, 1, 1e-12)],
)
def test_a_large_block_matches_the_joint_gaussian(vague, process, sensor):
    changes = {"start_covariance": vague, "process_noise": process, "observation_noise": sensor}
    case = np.array([[1, GAP, 0], [GAP, 3.4, GAP], [4.2, GAP, 0], [5.8, 6.6, 1]])
    check_among_many(CART | {name: scale * EYE for name, scale in changes.items()}, case, tolerance=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_singular_covariances_in_a_large_block(seed):
    check_among_many(*singular_problem(seed), floor=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "silence"),
    [
        ({}, 0),
        ({"start_covariance": 1e20 * EYE}, 0),
        ({"start_covariance": 0 * EYE}, 0),
        ({"start_covariance": 1e7 * EYE, "process_noise": 0 * EYE}, 0),
        ({"observation_noise": 1e-12 * EYE}, 0),
        ({"process_noise": 100 * EYE}, 150),
    ],
)
def test_a_case_in_a_block_matches_square_roots(changes, silence):
    options, random = CART | changes, np.random.default_rng(0)
    cases = [random_case(random, length) for length in (200, 0, 5, 12, 13, 60)]
    cases[0][30 : 30 + silence] = GAP
    block = build(options).prior(len(cases)).observe(evidence(options, *cases))
    for place, case in enumerate(cases):
        alone = in_square_roots(options, case)
        assert block.log_evidence[place] == pytest.approx(alone.log_evidence[0], rel=1e-9)
        for name in ("place", "speed", "right"):
            for at in (None, At(2, True), *map(At, (1, 4, 11, 12, 13, 14, 50, 179))):
                found, expected = block.marginal(name, at), alone.marginal(name, at)
                assert abs(found.mean[place] - expected.mean[0]) <= 1e-6 * expected.sd[0] + 1e-12
                assert_allclose(found.sd[place], expected.sd[0], rtol=1e-8)


def test_the_history_after_a_vague_start_matches_that_of_square_roots():
    options, case = CART | {"start_covariance": 1e20 * EYE}, random_case(np.random.default_rng(0), 250)
    plain, roots = seeing(options, case), in_square_roots(options, case)
    for name in ("place", "speed", "right"):
        assert_allclose(plain.history(name).mean, roots.history(name).mean, atol=1e-9)
        assert_allclose(plain.history(name).sd, roots.history(name).sd, rtol=1e-9)


def test_a_state_that_dies_away_keeps_its_digits():
    move = 0.1 * np.array([[0.6, -0.8], [0.8, 0.6]])
    options = CART | {"transition": move, "start_covariance": EYE, "process_noise": 0 * EYE}
    belief = seeing(options, np.full((130, 3), GAP))
    assert_allclose(belief.history("place").sd, 0.1 ** np.arange(130), rtol=1e-9)
