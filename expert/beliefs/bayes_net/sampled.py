"""A network's belief that is estimated from samples."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from expert.beliefs.bayes_net.belief import NetworkBelief
from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.gibbs import gibbs
from expert.beliefs.bayes_net.posterior_network import sample_posterior_network
from expert.beliefs.bayes_net.sampling import (
    TRIES_FOR_A_SAMPLE,
    SampleEstimate,
    Sampler,
    SamplingTask,
    direct,
    likelihood_weighting,
    rejection,
)
from expert.beliefs.distributions import Array, Categorical
from expert.beliefs.interface import At
from expert.errors import LimitError, RuleError
from expert.util.caching import cached_property
from expert.util.text import listing

_SAMPLERS: dict[str, tuple[Sampler, str]] = {
    "auto": (partial(likelihood_weighting, boosts_rare_states=True), "sampling"),
    "direct": (direct, "direct sampling"),
    "rejection": (rejection, "rejection sampling"),
    "likelihood_weighting": (likelihood_weighting, "likelihood weighting"),
    "gibbs": (gibbs, "Gibbs sampling"),
}
_MOST_COMBINATIONS = 2**20
_FEWEST_TO_TRUST = 100
_MOST_NAMED = 3


class SampledBelief(NetworkBelief):
    """Estimates each case with the sampler that the settings name."""

    is_exact = False

    def _log_of_given(self) -> Array:
        return self._findings.log_scale + [each.log_evidence for each in self._estimates]

    @property
    def effective_samples(self) -> Array:
        return np.array([each.effective for each in self._estimates])

    @property
    def has_mixed(self) -> bool:
        return not any(each.unmixed for each in self._estimates)

    def remark_on(self, cases: slice) -> str:
        """Says how these cases were estimated, and how reliable the worst of them is."""
        method, names = self._engines.settings.method, list(self._engines.network.numbers)
        text = f"is estimated by {_SAMPLERS[method][1]}"
        if method == "auto":
            text = f"is too large to work out exactly, so it {text}"
        if not (possible := [each for each in self._estimates[cases] if each.samples]):
            return text
        worst = min(possible, key=lambda each: (not each.unmixed, each.effective))
        text += f": {worst.samples:,} samples, with an effective size of {worst.effective:,.0f}"
        if len(possible) > 1:
            text += " in the worst case"
        if worst.unmixed:
            named = listing([names[each] for each in worst.unmixed[:_MOST_NAMED]], "and")
            return (
                f"{text}. The chains have not mixed, above all on {named}, so the estimates are unreliable. "
                "Use another method, or more samples if no table holds a 0"
            )
        if worst.effective < _FEWEST_TO_TRUST:
            return f"{text}. That is so few that the estimates are unreliable. Use more, or another method"
        return f"{text}. The chains have mixed" if method == "gibbs" else text

    def marginal(self, name: str, at: At | None = None) -> Categorical:
        network = self._engines.network
        span = network.spans[network.numbers[name]]
        allowed = self._likelihoods()[span] > 0
        is_open = allowed & (allowed.sum(0) > 1)
        return Categorical(self.marginals()[span], self._marginals_and_errors[1][span] * is_open)

    def marginals(self) -> Array:
        return self._marginals_and_errors[0]

    def _joint(self, variables: list[int]) -> Array:
        shape = [self._engines.network.sizes[each] for each in variables]
        if np.prod(shape, dtype=float) > _MOST_COMBINATIONS:
            raise LimitError("this event has too many combinations of states. Use fewer variables.")
        joints = [each.probabilities for each in self._estimate([variables])]
        return np.stack(joints, -1).reshape([*shape, -1])

    @cached_property
    def _estimates(self) -> list[SampleEstimate]:
        return self._estimate([[variable] for variable in self._engines.network.visible])

    @cached_property
    def _marginals_and_errors(self) -> tuple[Array, Array]:
        probabilities = np.stack([each.probabilities for each in self._estimates], 1)
        return probabilities, np.stack([each.errors for each in self._estimates], 1)

    def _estimate(self, groups: Sequence[Sequence[int]]) -> list[SampleEstimate]:
        """Returns an estimate for each case. Cases with the same evidence share theirs."""
        likelihoods = self._likelihoods()
        keys = [column.tobytes() for column in likelihoods.T]
        found = {
            key: self._one_case(Findings(self._engines.network, likelihoods[:, [case]]), groups)
            for key, case in {key: case for case, key in enumerate(keys)}.items()
        }
        return [found[key] for key in keys]

    def _one_case(self, findings: Findings, groups: Sequence[Sequence[int]]) -> SampleEstimate:
        engines, settings = self._engines, self._engines.settings
        task = SamplingTask(engines.network, findings, groups, settings.samples, settings.seed, engines.mode)
        if all(findings.likelihood(variable).any() for variable in findings.soft):
            is_auto = settings.method == "auto"
            estimate = sample_posterior_network(task, engines.max_clique_entries) if is_auto else None
            if estimate := estimate or _SAMPLERS[settings.method][0](task):
                if is_auto and estimate.effective < min(_FEWEST_TO_TRUST, settings.samples / 2):
                    raise RuleError(
                        f"this evidence is so unlikely that {settings.samples:,} samples of the network are "
                        f"worth only {estimate.effective:.0f}. Raise the model's samples, or try gibbs."
                    )
                return estimate
            if not engines.eliminator or engines.eliminator.marginals(findings, ())[1][0] > -np.inf:
                drawn = settings.samples * (TRIES_FOR_A_SAMPLE if settings.method == "rejection" else 1)
                chance = "very unlikely" if engines.eliminator else "impossible or very unlikely"
                cure = "use the method exact" if engines.eliminator else "its memory for an exact answer"
                raise RuleError(
                    f"none of {drawn:,} samples of the network fits this evidence, which is "
                    f"{chance}. Raise the model's samples, or {cure}."
                )
        uniform = np.repeat(1 / np.array(task.sizes), task.sizes)
        return SampleEstimate(uniform, np.zeros(len(uniform)), -np.inf, 0, 0)
