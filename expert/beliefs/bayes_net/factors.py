"""Factors and their products, as probabilities or as logarithms."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.network import Network
from expert.beliefs.bayes_net.plans import EliminationPlan
from expert.beliefs.distributions import Array
from expert.util.deadlines import check_deadline

ENTRIES_IN_CACHE = 2**21
"""Cases are taken so many at a time that their factors have about this many entries."""
_WORTH_A_MATRIX_PRODUCT = 32
_LOGS_AT_ONCE = 2**16


class Factor(NamedTuple):
    """A function of the states of the variables in `scope`."""

    scope: tuple[int, ...]
    values: Array
    """An axis for each variable, and a last one for the cases, which has length 1 if they are all alike."""


class Buckets:
    """For bucket elimination (Dechter, 1999): a factor waits with its first variable to be eliminated."""

    def __init__(self, order: Iterable[int]) -> None:
        self.waiting: dict[int, list[Factor]] = {variable: [] for variable in order}
        self.constants: list[Factor] = []
        self._ranks = {variable: rank for rank, variable in enumerate(self.waiting)}

    def put(self, factor: Factor) -> None:
        if factor.scope:
            self.waiting[min(factor.scope, key=self._ranks.__getitem__)].append(factor)
        else:
            self.constants.append(factor)


def reduce_cpt(
    network: Network, node: int, hard: frozenset[int], findings: Findings, part: slice | np.ndarray
) -> Array:
    """Returns the node's CPT at each case's hard evidence."""
    family, cpt = network.families[node], network.cpts[node]
    fixed = [axis for axis, variable in enumerate(family) if variable in hard]
    if not fixed:
        return cpt[..., None]
    free = [axis for axis in range(len(family)) if axis not in fixed]
    places = findings.state(family[fixed[0]])[part]
    for axis in fixed[1:]:
        places = places * cpt.shape[axis] + findings.state(family[axis])[part]
    return cpt.transpose(free + fixed).reshape([*(cpt.shape[axis] for axis in free), -1]).take(places, -1)


def contract(first: Factor, second: Factor, kept: Collection[int], in_logs: bool) -> Factor:
    """Returns the product of two factors, summed over the shared variables that are not kept."""
    check_deadline()
    both = [each for each in first.scope if each in second.scope and each in kept]
    summed = [each for each in first.scope if each not in kept]
    left = [each for each in first.scope if each not in second.scope]
    right = [each for each in second.scope if each not in first.scope]
    sizes = dict(
        zip(first.scope + second.scope, first.values.shape[:-1] + second.values.shape[:-1], strict=True)
    )

    def grouped(factor: Factor, *groups: list[int]) -> Array:
        axes = [factor.scope.index(each) for group in groups for each in group]
        shape = [math.prod([sizes[each] for each in group]) for group in groups]
        return factor.values.transpose([*axes, len(axes)]).reshape([*shape, -1])

    a, b = grouped(first, both, left, summed), grouped(second, both, summed, right)
    if in_logs:
        product = _log_product(a, b)
    elif not summed:
        product = a * b
    elif a.shape[3] == b.shape[3] == 1 and a[0].size * b.shape[2] >= _WORTH_A_MATRIX_PRODUCT:
        product = a[..., 0] @ b[..., 0]
    else:
        product = np.einsum("blsc,bsrc->blrc", a, b)
    scope = (*both, *left, *right)
    return Factor(scope, product.reshape([*(sizes[each] for each in scope), -1]))


def products(plan: EliminationPlan, arrays: Sequence[Array], in_logs: bool) -> list[Factor]:
    """Runs a plan on the arrays of its input factors, and returns those factors and every product."""
    factors = [
        Factor(scope, np.log(array) if in_logs else array)
        for scope, array in zip(plan.scopes, arrays, strict=True)
    ]
    for first, second, scope in plan.steps:
        factors.append(contract(factors[first], factors[second], scope, in_logs))
    return factors


def gradients_of(
    plan: EliminationPlan, factors: list[Factor], wanted: Iterable[int], last: Array, in_logs: bool
) -> dict[int, Factor]:
    """Backpropagates `last`, a gradient for the plan's last product, to the `wanted` input factors.

    It drops the products from `factors` on its way, which frees their memory.
    """
    leads_there = set(wanted)
    for product, (first, second, _) in enumerate(plan.steps, len(plan.scopes)):
        if first in leads_there or second in leads_there:
            leads_there.add(product)
    gradients = {len(factors) - 1: Factor((), last)}
    for first, second, _ in reversed(plan.steps):
        factors.pop()
        if gradient := gradients.pop(len(factors), None):
            for one, other in (first, second), (second, first):
                if one in leads_there:
                    gradients[one] = contract(gradient, factors[other], factors[one].scope, in_logs)
    return gradients


def _log_product(a: Array, b: Array) -> Array:
    """Multiplies matrices of logarithms a slice at a time, in little more memory than the result."""
    total: Array = a[:, :, :1] + b[:, None, 0]
    step = max(_LOGS_AT_ONCE // total.size, 1)
    for start in range(1, a.shape[2], step):
        terms = a[:, :, start : start + step, None] + b[:, None, start : start + step]
        np.logaddexp(total, np.logaddexp.reduce(terms, 2), out=total)
    return total
