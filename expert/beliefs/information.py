"""Information gain, and the search for conflicting evidence, under any model. Evidence here has one case."""

import math
from collections.abc import Collection, Sequence
from typing import Any, cast

import numpy as np

from expert.beliefs.channels import Channels, channel_of_number, entropy_terms
from expert.beliefs.distributions import Array, Categorical, Distribution
from expert.beliefs.interface import At, Belief, Evidence, Key, Layout, Model

_NOISE = 1e-13
"""Fewer bits than this are rounding."""


def entropy(probabilities: Array) -> float:
    """Returns the Shannon entropy in bits."""
    return float(entropy_terms(np.asarray(probabilities, float)).sum())


def information_gain(
    model: Model,
    evidence: Evidence,
    targets: Sequence[Key],
    candidates: Sequence[str],
    belief: Belief | None = None,
) -> dict[str, float]:
    """Returns each candidate's mutual information with the targets, in bits, summed over the targets.

    Where that cannot be worked out it is the most that the answer could tell: the entropy of the target or of
    the candidate, whichever is less, and `math.inf` if neither has states. Impossible evidence gives zeros.
    `belief` is the posterior for `evidence`. It saves work, but only pass it if no candidate is observed.
    """
    bits = dict.fromkeys(candidates, 0.0)
    for name, at in targets:
        if belief and hasattr(model, "channels_from") and (channels := model.channels_from(name)):
            found = channels.mutual_information(cast(Categorical, belief.marginal(name)).probabilities[:, 0])
        elif name in evidence.layout.spans and model.variables[name].takes_evidence:
            found = _mutual_information(model, evidence, name, candidates)
        else:
            found = _entropy_bound(model, evidence, name, at, candidates)
        for candidate in candidates:
            bits[candidate] += each if (each := found.get(candidate, 0.0)) > _NOISE else 0.0
    return bits


def without_each(evidence: Evidence, names: Sequence[str]) -> Evidence:
    """Returns a copy of the one case for each name, without that variable's evidence."""
    return without(evidence, [[name] for name in names])


def minimal_conflict(model: Model, evidence: Evidence, names: Sequence[str]) -> list[str]:
    """Returns a minimal set of the names whose evidence is impossible together, or [] if it is possible."""

    def is_impossible(dropped: list[str]) -> bool:
        return bool(model.prior(1).observe(without(evidence, [dropped])).log_evidence[0] == -math.inf)

    if not names or not is_impossible([]):
        return []
    # Dropping whole runs of names finds a small conflict among hundreds in a few dozen tries.
    spared: list[str] = []
    runs = [list(names)]
    while runs:
        run = runs.pop()
        if is_impossible(spared + run):
            spared += run
        elif len(run) > 1:
            runs += [run[: len(run) // 2], run[len(run) // 2 :]]
    return [name for name in names if name not in spared]


def without(evidence: Evidence, dropped: Sequence[Collection[str]]) -> Evidence:
    """Returns a copy of the case for each group of names, without their evidence. A series becomes gaps."""
    cases = len(dropped)
    likelihoods = None if evidence.likelihoods is None else evidence.likelihoods.repeat(cases, -1)
    numbers = {name: each.repeat(cases, -1) for name, each in evidence.numbers.items()}
    series = {name: each.repeat(cases, -1) for name, each in evidence.series.items()}
    texts = {name: list(each) * cases for name, each in evidence.texts.items()}
    for case, names in enumerate(dropped):
        for name in names:
            if likelihoods is not None and name in evidence.layout.spans:
                likelihoods[evidence.layout.spans[name], case] = 1
            elif name in numbers:
                numbers[name][case] = math.nan
            elif name in series:
                series[name][:, case] = math.nan
            elif name in texts:
                texts[name][case] = None
    strengths = {name: each.repeat(cases) for name, each in evidence.strengths.items()}
    lengths = None if evidence.lengths is None else evidence.lengths.repeat(cases)
    return Evidence(cases, evidence.layout, likelihoods, numbers, texts, strengths, series, lengths)


def _mutual_information(
    model: Model, evidence: Evidence, target: str, candidates: Sequence[str]
) -> dict[str, float]:
    """Returns I(target; candidate) for each candidate, from one block with a case for each target state."""
    spans, known = evidence.layout.spans, evidence.likelihood(target)[:, 0]
    states = np.flatnonzero(known)
    if len(states) < 2:
        return {}
    block = without(evidence, [()] * len(states))
    if block.likelihoods is None:
        block.likelihoods = np.ones((evidence.layout.height, len(states)))
    block.likelihoods[spans[target]] = np.diag(known)[:, states]
    belief = model.prior(len(states)).observe(block)
    discrete = [name for name in candidates if name in spans and model.variables[name].is_readable]
    given = stacked_marginals(belief, block.layout, block.cases, discrete)
    if (top := belief.log_evidence.max()) == -math.inf:
        return {}
    weights = np.exp(belief.log_evidence - top)
    weights /= weights.sum()
    gains = np.concatenate([[0], np.cumsum(entropy_terms(given @ weights) - entropy_terms(given) @ weights)])
    bits = {name: gains.item(spans[name].stop) - gains.item(spans[name].start) for name in discrete}
    others = (name for name in candidates if name not in bits)
    channels = {name: channel_of_number(answer_marginal(model, belief, name), len(states)) for name in others}
    return bits | Channels(channels).mutual_information(weights)


def stacked_marginals(belief: Any, layout: Layout, cases: int, names: Sequence[str]) -> Array:
    """Returns marginals as `[state, case]` in the layout. Rows of variables not in `names` may be 0."""
    if len(names) > 1 and hasattr(belief, "marginals"):
        return cast(Array, belief.marginals())
    stacked = np.zeros((layout.height, cases))
    for name in names:
        stacked[layout.spans[name]] = belief.marginal(name).probabilities
    return stacked


def answer_marginal(model: Model, belief: Belief, name: str) -> Distribution | None:
    """Returns the distribution of a variable's answer, or None for a text, a series or an unreadable one."""
    variable = model.variables[name]
    has_one = variable.is_readable and not (variable.over_time or variable.is_text)
    return belief.marginal(name) if has_one else None


def _entropy_bound(
    model: Model, evidence: Evidence, target: str, at: At | None, candidates: Sequence[str]
) -> dict[str, float]:
    def most(marginal: Distribution | None) -> float:
        return entropy(marginal.probabilities) if isinstance(marginal, Categorical) else math.inf

    belief = model.prior(1).observe(evidence)
    ceiling = most(belief.marginal(target, at))
    if belief.log_evidence[0] == -math.inf:
        return {}
    return {name: min(ceiling, most(answer_marginal(model, belief, name))) for name in candidates}
