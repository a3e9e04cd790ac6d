"""Samples a network after building the evidence into its CPTs, so that no sample needs a weight.

Only the evidence's ancestors are eliminated, and they are often narrow where the whole network is not.
Unlike likelihood weighting, this finds a rare cause that the evidence makes likely.
"""

from functools import reduce

import numpy as np

from expert.beliefs.bayes_net.factors import Buckets, Factor, contract, reduce_cpt
from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.network import Network, Node
from expert.beliefs.bayes_net.ordering import elimination_order
from expert.beliefs.bayes_net.plans import EliminationPlan, EliminationQuery
from expert.beliefs.bayes_net.sampling import SampleEstimate, SamplingTask, likelihood_weighting


@np.errstate(divide="ignore", invalid="ignore", under="ignore")
def sample_posterior_network(task: SamplingTask, most_entries: float) -> SampleEstimate | None:
    """Returns an estimate, or None if the ancestors are too wide to eliminate in `most_entries`."""
    network, findings = task.network, task.findings
    plan = EliminationPlan(network, EliminationQuery(findings.hard, findings.soft))
    order = elimination_order(plan.scopes, network.sizes)
    if order is None or order.entries > most_entries:
        return None
    arrays = [reduce_cpt(network, node, findings.hard, findings, slice(None)) for node in plan.nodes]
    arrays += map(findings.likelihood, plan.weighted)
    buckets = Buckets(order.separators)
    for scope, array in zip(plan.scopes, arrays, strict=True):
        buckets.put(Factor(scope, np.log(array)))
    families, cpts = list(network.families), list(network.cpts)
    for variable in findings.hard:
        families[variable], cpts[variable] = (variable,), findings.likelihood(variable)[:, 0]
    for variable, bucket in buckets.waiting.items():
        scope, logs = reduce(lambda one, other: contract(one, other, order.separators, in_logs=True), bucket)
        logs = np.moveaxis(logs[..., 0], scope.index(variable), -1)
        rest = tuple(each for each in scope if each != variable)
        buckets.put(Factor(rest, totals := np.logaddexp.reduce(logs, -1, keepdims=True)))
        families[variable], cpts[variable] = (*rest, variable), np.nan_to_num(np.exp(logs - totals))
    posterior = Network(
        [
            Node(str(node), tuple(map(str, parents)), ("",) * cpt.shape[-1], cpt)
            for (*parents, node), cpt in zip(families, cpts, strict=True)
        ]
    )
    nothing = Findings(posterior, np.ones((posterior.height, 1)))
    estimate = likelihood_weighting(task._replace(network=posterior, findings=nothing))
    log_evidence = sum(factor.values.item() for factor in buckets.constants)
    return estimate and estimate._replace(log_evidence=log_evidence)
