"""Checks that a model keeps the promises of the belief interface. A plug-in's author runs it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

import numpy as np

from expert.beliefs.distributions import Array, Categorical, Mixture, Normal
from expert.beliefs.interface import At, Belief, Evidence, Key, Layout, Model, Variable

Snapshot = dict[str, Array]

_CASES, _STEPS = 5, 4
_MAX_CHECKED = 12
"""How many variables, or pairs of them, a costly check is made on."""


def check_model(
    model: Model, *, texts: Sequence[str] = ("a few words",), seed: int = 0, tolerance: float = 1e-7
) -> None:
    """Tries an exact model on random evidence, and raises `AssertionError` at the first broken promise.

    `texts` are what text variables are given.

    >>> from expert.beliefs import Specification, rate
    >>> check_model(rate.build(Specification({"outcomes": ["good", "bad"]})))
    """
    for name, variable in model.variables.items():
        _require(name == variable.name, f"the variable {variable.name} is listed as {name}")
    trial = _Checker(model, np.random.default_rng(seed), texts, tolerance)
    trial.check_prior()
    trial.check_immutability()
    trial.check_cases()
    trial.check_incremental()
    trial.check_bayes_rule()
    trial.check_impossible()
    trial.check_marginals()
    trial.check_joint()
    trial.check_history_and_path()
    trial.check_connections()


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)


def _shaped(array: object, shape: tuple[int, ...], what: str) -> Array:
    found = array.shape if isinstance(array, np.ndarray) else type(array).__name__
    _require(found == shape, f"{what} should be an array of shape {shape}, not {found}")
    _require(not np.isnan(copy := np.array(array, float)).any(), f"{what} has NaN")
    return copy


def _one_case(evidence: Evidence, case: int) -> Evidence:
    assert evidence.likelihoods is not None and evidence.lengths is not None
    own, steps = [case], evidence.lengths[case]
    return Evidence(
        1,
        evidence.layout,
        evidence.likelihoods[:, own],
        {name: each[own] for name, each in evidence.numbers.items()},
        {name: [each[case]] for name, each in evidence.texts.items()},
        series={name: each[:steps, own] for name, each in evidence.series.items()},
    )


class _Checker:
    """One model, a block of random evidence for it, and a `check_` method for each promise."""

    def __init__(
        self, model: Model, random: np.random.Generator, texts: Sequence[str], tolerance: float
    ) -> None:
        self.model, self.random, self.tolerance = model, random, tolerance
        self.layout = Layout(model.variables.values())
        self.readable = [each for each in model.variables.values() if each.is_readable and not each.is_text]
        self.snapshot(model.prior(_CASES), _CASES, is_prior=True)
        self.evidence = self.random_evidence(texts)
        self.expected = self.snapshot(self.after(self.evidence), _CASES)
        self.possible = self.expected["log_evidence"] > -math.inf

    def random_evidence(self, texts: Sequence[str]) -> Evidence:
        """Draws evidence. The first case has no hard evidence on states, so it is seldom impossible."""
        random, likelihoods = self.random, np.ones((self.layout.height, _CASES))
        numbers, words, series = {}, {}, {}
        lengths = np.array([_STEPS, 1, _STEPS, 2, 3])
        observable = [each for each in self.model.variables.values() if each.takes_evidence]
        for variable in observable:
            name, size = variable.name, len(variable.states)
            if variable.is_text:
                words[name] = [texts[case % len(texts)] if case != 1 else None for case in range(_CASES)]
            elif name in self.layout.spans:
                own = likelihoods[self.layout.spans[name]]
                for case in range(_CASES):
                    if case and random.random() < min(0.4, 3 / len(observable)):
                        own[:, case] = np.eye(size)[random.integers(size)]
                    elif random.random() < 0.5:
                        own[:, case] = random.uniform(0.1, 1, size)
            else:
                values = self.random_values(variable, (_STEPS, _CASES))
                values[random.random(values.shape) < 0.25] = math.nan
                values[np.arange(_STEPS)[:, None] >= lengths] = math.nan
                if variable.over_time:
                    series[name] = values
                else:
                    numbers[name] = values[0]
        return Evidence(_CASES, self.layout, likelihoods, numbers, words, series=series, lengths=lengths)

    def random_values(self, variable: Variable, shape: tuple[int, ...]) -> Array:
        if variable.states:
            return self.random.integers(len(variable.states), size=shape).astype(float)
        prior: Any = self.model.prior(1).marginal(variable.name) if variable.is_readable else None
        mean, sd = (float(prior.mean[0]), float(prior.sd[0])) if prior else (0.0, 1.0)
        return self.random.normal(mean, sd, shape)

    def after(self, *parts: Evidence) -> Any:
        belief = self.model.prior(parts[0].cases)
        for part in parts:
            belief = belief.observe(part)
        return belief

    def hard_evidence(self, name: str, state: int) -> Evidence:
        likelihoods = np.ones((self.layout.height, _CASES))
        likelihoods[self.layout.spans[name]] = np.eye(len(self.model.variables[name].states))[:, [state]]
        return Evidence(_CASES, self.layout, likelihoods)

    def keys(self, is_prior: bool = False) -> Iterator[Key]:
        steps = [None, At(2, is_ahead=True)]
        if not is_prior and self.evidence.series:
            steps.append(At(1))
        for variable in self.readable:
            yield from ((variable.name, at) for at in (steps if variable.over_time else [None]))

    def snapshot(self, belief: Belief, cases: int, is_prior: bool = False) -> Snapshot:
        """Returns copies of the belief's log evidence and marginals, after checking their form."""
        evidence = _shaped(belief.log_evidence, (cases,), "log_evidence")
        snapshot, possible = {"log_evidence": evidence}, evidence > -math.inf
        for name, at in self.keys(is_prior):
            what = f"the marginal of {name} at {at}" if at else f"the marginal of {name}"
            size = len(self.model.variables[name].states)
            marginal: Any = belief.marginal(name, at)
            _require(
                isinstance(marginal, Categorical) == bool(size),
                f"{what} cannot be a {type(marginal).__name__}",
            )
            if size:
                snapshot[what] = shares = _shaped(marginal.probabilities, (size, cases), what)
            else:
                mean, sd = (_shaped(each, (cases,), what) for each in (marginal.mean, marginal.sd))
                _require((sd >= 0).all(), f"{what} has a negative sd")
                limit = mean + 0.3 * sd + 1e-3 * abs(mean) + 1e-3
                tails = marginal.below(limit, True), marginal.above(limit, False)
                shares = np.array([_shaped(each, (cases,), f"a tail of {what}") for each in tails])
                snapshot[what] = np.vstack([mean, sd, shares])
            _require((shares >= 0).all(), f"{what} has a negative probability")
            self.assert_close(shares.sum(0)[possible], 1, f"{what} does not sum to 1")
        return snapshot

    def assert_close(self, found: Any, expected: Any, problem: str) -> None:
        if not np.allclose(found, expected, self.tolerance, self.tolerance):
            raise AssertionError(f"{problem}:\n{found}\nwhere this was expected:\n{expected}")

    def assert_same(self, found: Snapshot, expected: Snapshot, change: str, cases: Any = slice(None)) -> None:
        possible = expected["log_evidence"][cases] > -math.inf
        for what, values in expected.items():
            kept = slice(None) if what == "log_evidence" else possible
            self.assert_close(
                found[what][..., kept], values[..., cases][..., kept], f"{change} changes {what}"
            )

    def assert_as_expected(self, belief: Belief, change: str) -> None:
        self.assert_same(self.snapshot(belief, _CASES), self.expected, change)

    def check_prior(self) -> None:
        prior = self.snapshot(self.model.prior(_CASES), _CASES, is_prior=True)
        self.assert_close(prior["log_evidence"], 0, "the log_evidence of the prior is not 0")
        numbers = {name: np.full(_CASES, math.nan) for name in self.evidence.numbers}
        texts = {name: [None] * _CASES for name in self.evidence.texts}
        blank = Evidence(_CASES, self.layout, np.ones((self.layout.height, _CASES)), numbers, texts)
        for nothing in Evidence(_CASES, self.layout), blank:
            self.assert_same(
                self.snapshot(self.after(nothing), _CASES, is_prior=True), prior, "observing nothing"
            )
            self.assert_as_expected(self.after(self.evidence, nothing), "observing nothing more")

    def check_immutability(self) -> None:
        evidence, prior = _one_case(self.evidence, 0), self.model.prior(1)
        arrays: list[Any] = [evidence.likelihoods, *evidence.numbers.values(), *evidence.series.values()]
        copies, before = [each.copy() for each in arrays], self.snapshot(prior, 1, is_prior=True)
        belief = prior.observe(evidence)
        once = self.snapshot(belief, 1)
        self.snapshot(belief.observe(evidence), 1)
        for array, copy in zip(arrays, copies, strict=True):
            _require(np.array_equal(array, copy, equal_nan=True), "observe wrote into the evidence")
        self.assert_same(self.snapshot(prior, 1, is_prior=True), before, "a belief is not immutable: observe")
        self.assert_same(self.snapshot(belief, 1), once, "a belief is not immutable: observe")

    def check_cases(self) -> None:
        for case in range(_CASES):
            alone = self.snapshot(self.after(_one_case(self.evidence, case)), 1)
            self.assert_same(alone, self.expected, "taking a case out of its block", [case])

    def check_incremental(self) -> None:
        whole, cuts = self.evidence, np.array([2, 0, 1, 2, 1])
        assert whole.likelihoods is not None and whole.lengths is not None
        root, steps = np.sqrt(whole.likelihoods), np.arange(_STEPS)[:, None]
        early = {name: np.where(steps < cuts, each, math.nan)[:2] for name, each in whole.series.items()}
        late = {
            name: np.take_along_axis(np.vstack([each, each * math.nan]), steps + cuts, 0)
            for name, each in whole.series.items()
        }
        numbers = list(whole.numbers.items())
        first = Evidence(
            _CASES, self.layout, root, dict(numbers[::2]), whole.texts, series=early, lengths=cuts
        )
        second = replace(
            first, numbers=dict(numbers[1::2]), texts={}, series=late, lengths=whole.lengths - cuts
        )
        self.assert_as_expected(self.after(first, second), "observing in two parts")
        self.snapshot(halfway := self.after(first), _CASES, is_prior=True)
        self.assert_as_expected(halfway.observe(second), "reading between two observations")

    def probability_of(self, before: Evidence, *more: Evidence) -> Array:
        """Returns P(more | before) in the cases that are possible."""
        logs = [self.after(before, *each).log_evidence[self.possible] for each in (more, ())]
        chance: Array = np.exp(logs[0] - logs[1])
        return chance

    def check_bayes_rule(self) -> None:
        before = replace(self.evidence, numbers={})
        for variable in [each for each in self.readable if each.takes_evidence][:_MAX_CHECKED]:
            name = variable.name
            problem = f"the marginal of {name} and log_evidence break Bayes' rule"
            marginal = self.after(before).marginal(name, At(1, is_ahead=True) if variable.over_time else None)
            if isinstance(marginal, Categorical):
                for state, expected in enumerate(marginal.probabilities[:_MAX_CHECKED]):
                    step = Evidence(_CASES, self.layout, series={name: np.full((1, _CASES), float(state))})
                    more = step if variable.over_time else self.hard_evidence(name, state)
                    self.assert_close(self.probability_of(before, more), expected[self.possible], problem)
            elif isinstance(marginal, Normal | Mixture):
                parts, weights = getattr(marginal, "parts", marginal), getattr(marginal, "weights", 1)
                if parts.sd.all():
                    value = marginal.mean + marginal.sd / 2
                    distances = (value - parts.mean) / parts.sd
                    densities = np.exp(-(distances**2) / 2) / parts.sd / math.sqrt(2 * math.pi)
                    expected = np.atleast_2d(weights * densities).sum(0)
                    more = Evidence(_CASES, self.layout, numbers={name: value})
                    if variable.over_time:
                        more = Evidence(_CASES, self.layout, series={name: value[None]})
                    self.assert_close(self.probability_of(before, more), expected[self.possible], problem)

    def observable_names(self) -> list[str]:
        """Returns the variables in the layout that can be observed and read, and have several states."""
        variables = [self.model.variables[name] for name in self.layout.spans]
        return [
            each.name for each in variables if each.takes_evidence and each.is_readable and each.states[1:]
        ]

    def check_impossible(self) -> None:
        for name in self.observable_names()[:_MAX_CHECKED]:
            parts: list[Any] = [self.hard_evidence(name, 0), self.hard_evidence(name, 1)]
            for part in parts:
                part.likelihoods[:, :-1] = 1
            snapshot = self.snapshot(self.after(self.evidence, *parts), _CASES)
            _require(
                snapshot["log_evidence"][-1] == -math.inf,
                f"{name} in two states at once should be impossible",
            )
            others = {what: each[..., :-1] for what, each in snapshot.items()}
            self.assert_same(others, self.expected, "an impossible case in the block", slice(-1))

    def check_marginals(self) -> None:
        if hasattr(belief := self.after(self.evidence), "marginals"):
            stacked = _shaped(belief.marginals(), (self.layout.height, _CASES), "marginals()")
            for name, span in self.layout.spans.items():
                if (own := self.expected.get(f"the marginal of {name}")) is not None:
                    found, expected = stacked[span, self.possible], own[:, self.possible]
                    self.assert_close(found, expected, f"marginals() is wrong for {name}")

    def check_joint(self) -> None:
        if not hasattr(belief := self.after(self.evidence), "joint"):
            return
        keys, possible = list(self.keys()), self.possible
        keys = [keys[place] for place in self.random.permutation(len(keys))[:_MAX_CHECKED]]
        marginals = {key: belief.marginal(*key) for key in keys}
        for pair in islice(combinations(keys, 2), 3 * _MAX_CHECKED):
            what, (first, second) = f"joint({list(pair)})", (marginals[key] for key in pair)
            problem = f"{what} has other marginals"
            if isinstance(first, Categorical) and isinstance(second, Categorical):
                shape = len(first.probabilities), len(second.probabilities), _CASES
                joint = _shaped(belief.joint(pair), shape, what)[..., possible]
                for axis, own in (1, first), (0, second):
                    self.assert_close(joint.sum(axis), own.probabilities[:, possible], problem)
                if {name for name, _ in pair} <= set(self.observable_names()):
                    both = self.probability_of(
                        self.evidence, *(self.hard_evidence(name, 0) for name, _ in pair)
                    )
                    self.assert_close(joint[0, 0], both, f"{what} and log_evidence break Bayes' rule")
            elif isinstance(first, Normal) and isinstance(second, Normal):
                means, covariance = belief.joint(pair)
                means = _shaped(means, (2, _CASES), what)
                covariance = _shaped(covariance, (2, 2, _CASES), what)
                for place, each in enumerate([first, second]):
                    self.assert_close(means[place, possible], each.mean[possible], problem)
                    self.assert_close(covariance[place, place, possible], each.sd[possible] ** 2, problem)
                most = first.sd * second.sd
                self.assert_close(
                    covariance[0, 1], covariance[1, 0].clip(-most, most), f"{what} is no covariance"
                )

    def check_history_and_path(self) -> None:
        belief = self.after(_one_case(self.evidence, 0))
        for variable in self.readable if self.evidence.series and self.possible[0] else ():
            if not variable.over_time:
                continue
            name, steps = variable.name, [At(step + 1) for step in range(_STEPS)]
            marginals = [belief.marginal(name, at) for at in steps]
            if hasattr(belief, "history"):
                for part in ["probabilities"] if variable.states else ["mean", "sd"]:
                    expected = np.concatenate([getattr(each, part) for each in marginals], -1)
                    found = _shaped(
                        getattr(belief.history(name), part), expected.shape, f"the history of {name}"
                    )
                    self.assert_close(found, expected, f"the history of {name} differs from its marginals")
            if hasattr(belief, "most_probable") and variable.states:
                what = f"the most probable path of {name}"
                path = _shaped(belief.most_probable(name), (_STEPS,), what).astype(int)
                _require(
                    set(path) <= set(range(len(variable.states))), f"{what} has a state that does not exist"
                )
                chances = [each.probabilities[state, 0] for each, state in zip(marginals, path, strict=True)]
                _require(all(chances), f"{what} goes through an impossible state")
                if hasattr(belief, "joint") and len(variable.states) <= _MAX_CHECKED:
                    joint = belief.joint([(name, at) for at in steps])[..., 0]
                    self.assert_close(joint[tuple(path)], joint.max(), f"{what} is not the most probable")

    def check_connections(self) -> None:
        connected, names = getattr(self.model, "connected", None), self.observable_names()
        for _ in range(_MAX_CHECKED if connected and len(names) > 1 else 0):
            assert connected
            target, *others = (names[place] for place in self.random.permutation(len(names)))
            hard, unasked = others[1:3], {others[0], *others[3:]}
            found = connected([target], set(hard), set(), unasked)
            _require(found <= unasked, f"connected() names {found - unasked}, which are not unasked")
            known = [Evidence(_CASES, self.layout), *(self.hard_evidence(name, 0) for name in hard)]
            for name in sorted(unasked - found)[:_MAX_CHECKED]:
                beliefs = self.after(*known, self.hard_evidence(name, 0)), self.after(*known)
                if beliefs[0].log_evidence[0] > -math.inf:
                    moved, still = (each.marginal(target).probabilities for each in beliefs)
                    self.assert_close(moved, still, f"connected() leaves out {name}, which moves {target}")
