"""Plans variable elimination for one query as products of two factors at a time, and sizes it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from expert.beliefs.bayes_net.network import Network

_PARTNERS_TRIED = 8


class EliminationQuery(NamedTuple):
    hard: frozenset[int]
    """Cut out of every CPT, since each case has one state for them."""
    soft: frozenset[int]
    targets: frozenset[int] = frozenset()
    """Each gets a marginal of its own."""
    kept: tuple[int, ...] = ()
    """They get one joint distribution."""


class EliminationPlan:
    """A list of products. Factors are numbered: the CPTs of `nodes`, `weighted` likelihoods, products."""

    def __init__(self, network: Network, query: EliminationQuery) -> None:
        self.query, self._sizes = query, network.sizes
        self.weighted = sorted(query.soft.union(query.targets, query.kept) - query.hard)
        self.nodes = sorted(network.ancestry([*query.hard, *self.weighted]))
        self.scopes = [
            tuple(each for each in network.families[node] if each not in query.hard) for node in self.nodes
        ]
        self.scopes += [(variable,) for variable in self.weighted]
        self.steps: list[tuple[int, int, frozenset[int]]] = []
        self.work = 0
        """Multiplications for one case."""
        self.entries = 0
        """The most numbers that one case needs at once."""

    def follow(self, order: Iterable[int]) -> "EliminationPlan":
        self._live = {number: frozenset(scope) for number, scope in enumerate(self.scopes)}
        self._weights = [self._size(scope) for scope in self.scopes]
        self._holders: dict[int, set[int]] = {}
        for number, scope in self._live.items():
            for variable in scope:
                self._holders.setdefault(variable, set()).add(number)
        for variable in order:
            self._multiply(self._holders.get(variable, ()))
        self._multiply(self._live)
        # Every product is kept for the backward pass, which also holds gradients and transposed copies.
        self.entries = sum(self._weights) + 3 * max(self._weights, default=1)
        return self

    def _size(self, scope: Iterable[int]) -> int:
        return math.prod([self._sizes[variable] for variable in scope])

    def _multiply(self, factors: Iterable[int]) -> None:
        waiting = sorted(factors, key=lambda number: (-self._weights[number], number))
        while len(waiting) > 1:
            first = waiting.pop()
            scope = self._live[first]
            nearest = range(len(waiting) - 1, max(len(waiting) - 1 - _PARTNERS_TRIED, -1), -1)
            place = min(nearest, key=lambda place: self._size(scope | self._live[waiting[place]]))
            waiting.append(self._step(first, waiting.pop(place)))
            waiting[-_PARTNERS_TRIED:] = sorted(
                waiting[-_PARTNERS_TRIED:], key=lambda each: -self._weights[each]
            )

    def _step(self, first: int, second: int) -> int:
        product, union = len(self._weights), self._live.pop(first) | self._live.pop(second)
        for variable in union:
            self._holders[variable] -= {first, second}
        scope = frozenset(each for each in union if self._holders[each] or each in self.query.kept)
        for variable in scope:
            self._holders[variable].add(product)
        self._live[product] = scope
        self._weights.append(self._size(scope))
        self.steps.append((first, second, scope))
        self.work += self._size(union)
        return product
