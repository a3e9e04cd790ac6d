"""The most probable explanation, by max-product elimination in logarithms."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.bayes_net.factors import ENTRIES_IN_CACHE, Buckets, Factor, contract, reduce_cpt
from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.network import Network
from expert.beliefs.bayes_net.ordering import elimination_order
from expert.beliefs.distributions import Array
from expert.errors import LimitError
from expert.util.deadlines import check_deadline

_NUMBERS_FOR_AN_ENTRY = 3
_TIE_BREAK = 1e-10


def most_probable_explanation(
    network: Network, findings: Findings, max_entries: float
) -> tuple[NDArray[np.intp], Array]:
    """Returns the states as `[variable, case]`, and the log of their joint probability with the evidence."""
    scopes = [
        [each for each in (*network.visible_parents(node), node) if each not in findings.hard]
        for node in network.visible
    ]
    order = elimination_order(scopes, network.sizes)
    if not order or order.entries * _NUMBERS_FOR_AN_ENTRY > max_entries:
        raise LimitError(
            "the most probable explanation needs more than the model's memory. "
            "Give more evidence, or raise its memory option."
        )
    states, logs = np.empty((len(network.visible), findings.cases), np.intp), np.empty(findings.cases)
    step = max(ENTRIES_IN_CACHE // max(order.entries, 1), 1)
    for start in range(0, findings.cases, step):
        part = slice(start, start + step)
        logs[part] = _max_product(network, findings, part, list(order.separators), states[:, part])
    return states, logs + findings.log_scale


@np.errstate(divide="ignore", under="ignore")
def _max_product(
    network: Network, findings: Findings, part: slice, order: list[int], states: NDArray[np.intp]
) -> Array:
    buckets = Buckets(order)
    for node in network.visible:
        buckets.put(_log_cpt(network, node, findings, part))
    for node in findings.soft:
        buckets.put(Factor((node,), np.log(findings.likelihood(node)[:, part])))
    # The order of elimination depends on the other cases, so it must not decide ties. Each later state costs
    # a little, at a rate of its variable's own, and no whole multiples of these rates add up alike.
    rates = _TIE_BREAK * (2 + np.sin(np.arange(len(states)) + 1))
    choices = []
    for variable, bucket in buckets.waiting.items():
        check_deadline()
        others = tuple(sorted({each for factor in bucket for each in factor.scope} - {variable}))
        total = np.empty([*(network.sizes[each] for each in (variable, *others)), states.shape[1]])
        total.T[...] = -rates[variable] * np.arange(len(total))
        while bucket:
            total += _broadcast(bucket.pop(), (variable, *others))
        best = total.argmax(0).astype(np.min_scalar_type(network.sizes[variable]))
        choices.append((variable, others, best))
        buckets.put(Factor(others, total.max(0)))
    cases = np.arange(states.shape[1])
    for node in findings.hard:
        states[node] = findings.state(node)[part]
    refund = np.zeros(len(cases))
    for variable, others, best in reversed(choices):
        states[variable] = best[(*(states[each] for each in others), cases)]
        refund += rates[variable] * states[variable]
    return sum((factor.values for factor in buckets.constants), refund)


def _log_cpt(network: Network, node: int, findings: Findings, part: slice) -> Factor:
    """Returns the log of a node's CPT at the hard evidence, with its auxiliary nodes summed out."""
    factors = []
    for each in (node, *network.auxiliaries(node)):
        scope = tuple(member for member in network.families[each] if member not in findings.hard)
        factors.append(Factor(scope, np.log(reduce_cpt(network, each, findings.hard, findings, part))))
    whole = factors[0]
    for helper, factor in zip(network.auxiliaries(node), factors[1:], strict=True):
        whole = contract(whole, factor, {*whole.scope, *factor.scope} - {helper}, in_logs=True)
    return whole


def _broadcast(factor: Factor, scope: Sequence[int]) -> Array:
    """Returns a factor's values with an axis for each variable of the scope."""
    sizes = dict(zip(factor.scope, factor.values.shape, strict=False))
    turned = factor.values.transpose([*(factor.scope.index(each) for each in scope if each in sizes), -1])
    return turned.reshape([*(sizes.get(each, 1) for each in scope), turned.size // math.prod(sizes.values())])
