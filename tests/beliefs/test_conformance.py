"""The conformance kit passes the built-in kinds, and catches models that are broken on purpose."""

import math
from dataclasses import replace

import numpy as np
import pytest

from expert.beliefs import Categorical, Form, Specification, Variable, bayes_net, hmm, kalman, markov, rate
from expert.beliefs.conformance import check_model
from tests.support.models.tabulated import AbleBelief, Table, TableBelief
from tests.support.models.training import MIXED, TENNIS, grid, trained

TABLE = np.random.default_rng(0).random((2, 3, 2, 2))
CHAIN = {"states": ["hot", "cold"], "start": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]]}


def rings():
    declared = Variable("observations", ("small", "medium", "large"), over_time=True)
    emission = [[0.1, 0.4, 0.5], [0.7, 0.2, 0.1]]
    return hmm.build(Specification(CHAIN | {"emission": emission}, None, {"observations": declared}.get))


def tracker():
    options = {
        "states": ["position", "speed"],
        "start": [0.0, 1.0],
        "start_covariance": [[4.0, 1.0], [1.0, 2.0]],
        "transition": [[1.0, 1.0], [0.0, 0.9]],
        "process_noise": [[0.2, 0.0], [0.0, 0.1]],
        "observation": [[1.0, 0.0]],
        "observation_noise": [[0.5]],
    }
    return kalman.build(Specification(options))


def garden():
    nodes = {
        "sky": {"clear": 0.5, "grey": 0.3, "black": 0.2},
        "rain": grid("sky, yes, no; clear, 0, 1; grey, 0.4, 0.6; black, 0.9, 0.1"),
        "hose": grid("sky, yes, no; clear, 0.5, 0.5; grey, 0.2, 0.8; black, 0, 1"),
        "wet": Form("noisy_or", {"rain": 0.9, "hose": 0.8}),
        "moles": 0.1,
    }
    return bayes_net.build(Specification(nodes))


def rates(*outcomes):
    return rate.build(Specification({"outcomes": list(outcomes), "prior": 0.5}))


def phrases(**options):
    return markov.build(Specification({"texts": ["cheap pills at noon", "lunch at noon"]} | options))


def spells():
    declared = Variable("observations", ("dry", "wet"), over_time=True)
    counts = grid("first, next, count; dry, dry, 6; dry, wet, 2; wet, dry, 2; wet, wet, 3")
    options = {"units": "symbols", "counts": counts}
    return markov.build(Specification(options, None, {"observations": declared}.get))


SOUND = {
    "a table": lambda: Table(TABLE),
    "a table with abilities and zeros": lambda: Table(TABLE * (TABLE > 0.6), AbleBelief),
    "naive_bayes": lambda: trained(MIXED),
    "naive_bayes with bins": lambda: trained(MIXED, bins=2.0),
    "naive_bayes with zeros": lambda: trained(TENNIS, smoothing=0.0),
    "a Markov chain": lambda: hmm.build(Specification(CHAIN)),
    "bayes_net": garden,
    "hmm": rings,
    "hmm with numbers": lambda: hmm.build(Specification(CHAIN | {"mean": [0.0, 3.0], "sd": [1.0, 2.0]})),
    "kalman": tracker,
    "markov on words": phrases,
    "markov on letters": lambda: phrases(units="letters", order=2.0),
    "markov on symbols": spells,
    "rate": lambda: rates("defect", "good"),
    "rate with three outcomes": lambda: rates("red", "blue", "green"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SOUND)
def test_sound_models_pass(name, mode):
    for seed in range(3):
        check_model(SOUND[name](), texts=["cheap pills", "at noon"], seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("outcomes", ["ab", "abc"])
def test_rates_pass_on_counts_that_are_possible(outcomes, monkeypatch):
    """The kit's random numbers are not whole, so by themselves they only make impossible cases."""
    kind = type(rates(*outcomes).prior(1))
    observe = kind.observe

    def counted(belief, evidence):
        numbers = {
            name: np.ceil(abs(each) * 3) + 12 * (name == "total") for name, each in evidence.numbers.items()
        }
        return observe(belief, replace(evidence, numbers=numbers))

    monkeypatch.setattr(kind, "observe", counted)
    for seed in range(6):
        check_model(rates(*outcomes), seed=seed)


class Transposed(TableBelief):
    def marginal(self, name, at=None):
        return Categorical(self.summed([name]).T)


class Unnormalised(TableBelief):
    def marginal(self, name, at=None):
        return Categorical(self.summed([name]) * self.total)


class NanWhenImpossible(TableBelief):
    def marginal(self, name, at=None):
        return Categorical(np.where(self.total > 0, self.summed([name]), math.nan))


class NeverImpossible(TableBelief):
    log_evidence = property(lambda self: np.log(np.maximum(self.total, 1e-300)))

    def summed(self, names):
        return TableBelief(self.table + 1e-300).summed(names)


class Mutable(TableBelief):
    def observe(self, evidence):
        self.table = super().observe(evidence).table
        return self


class WritesEvidence(TableBelief):
    def observe(self, evidence):
        after = super().observe(evidence)
        if evidence.cases == 1:
            evidence.likelihoods[:] = 1
        return after


class MixesCases(TableBelief):
    def marginal(self, name, at=None):
        return Categorical(self.summed([name])[:, ::-1])


class Forgetful(TableBelief):
    def observe(self, evidence):
        if evidence.likelihoods is None or (evidence.likelihoods == 1).all():
            return self
        return TableBelief.observe(Table(TABLE, Forgetful).prior(evidence.cases), evidence)


class InBits(TableBelief):
    log_evidence = property(lambda self: TableBelief(self.table).log_evidence / math.log(2))


class Shrinking(TableBelief):
    def observe(self, evidence):
        return Shrinking(super().observe(evidence).table * 0.9)


class MarginalsBackward(AbleBelief):
    def marginals(self):
        return super().marginals()[::-1]


class JointOfStrangers(AbleBelief):
    def joint(self, wanted):
        return self.summed([wanted[0][0]])[:, None] * self.summed([wanted[1][0]])


@pytest.mark.parametrize(
    ("belief", "message"),
    [
        (Transposed, r"marginal of v0 should be an array of shape \(2, 5\)"),
        (Unnormalised, "does not sum to 1"),
        (NanWhenImpossible, "has NaN"),
        (NeverImpossible, "should be impossible"),
        (Mutable, "not immutable"),
        (WritesEvidence, "wrote into the evidence"),
        (MixesCases, "out of its block"),
        (Forgetful, "two parts"),
        (InBits, "Bayes' rule"),
        (Shrinking, "observing nothing"),
        (MarginalsBackward, r"marginals\(\) is wrong"),
        (JointOfStrangers, "joint.*Bayes' rule"),
    ],
)
def test_broken_beliefs_are_caught(belief, message):
    with pytest.raises(AssertionError, match=message):
        check_model(Table(TABLE, belief))


def test_a_missed_connection_is_caught():
    model = Table(TABLE)
    model.connected = lambda targets, hard, soft, unasked: set()
    with pytest.raises(AssertionError, match="leaves out"):
        check_model(model)


@pytest.mark.parametrize(
    ("method", "spoil", "message"),
    [
        ("history", lambda right: Categorical(right.probabilities[:, ::-1]), "differs from its marginals"),
        ("most_probable", lambda right: 1 - right, "not the most probable"),
    ],
)
def test_broken_abilities_over_time_are_caught(method, spoil, message, monkeypatch):
    kind = type(rings().prior(1))
    sound = getattr(kind, method)
    monkeypatch.setattr(kind, method, lambda self, name: spoil(sound(self, name)))
    with pytest.raises(AssertionError, match=message):
        check_model(rings())
