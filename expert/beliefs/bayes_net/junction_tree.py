"""A junction tree (Lauritzen and Spiegelhalter, 1988), laid out for the kernel. It suits a few cases."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.bayes_net.network import Network
from expert.beliefs.bayes_net.ordering import EliminationOrder
from expert.beliefs.bayes_net.propagation import propagate
from expert.beliefs.distributions import Array, safe_divide
from expert.util.kernels import run_kernel

_WORTH_GROUPING = 64


@dataclass(eq=False)
class _Clique:
    """A node of the tree. `shared` is its separator: the variables that its parent has too."""

    own: list[int]
    shared: list[int]
    children: list[_Clique] = field(default_factory=list)
    factors: list[tuple[Sequence[int], Array]] = field(default_factory=list)
    state: int = -1

    @property
    def scope(self) -> list[int]:
        return self.own + self.shared


class JunctionTree:
    """Gives every marginal in one pass up and down. `steps` is the cost of that for a case."""

    def __init__(self, network: Network, order: EliminationOrder, mode: str) -> None:
        self._sizes, self._mode = network.sizes, mode
        cliques = [self._build_cliques(network, order)]
        for clique in cliques:
            self._group_children(clique)
            cliques += clique.children
        potentials = self._conditionals(cliques)
        self._potentials = np.concatenate([potential.ravel() for potential in potentials])
        self._lay_out(cliques, np.cumsum([0, *(potential.size for potential in potentials)]).tolist())

    def solve(self, likelihoods: Array) -> tuple[Array, Array, float]:
        """Returns the marginals, the log evidence, and the least P(evidence), which tells of underflow."""
        marginals, logs = np.empty(likelihoods.shape), np.empty(likelihoods.shape[1])
        arrays = self._cliques, self._maps, self._potentials, likelihoods, marginals, logs
        return marginals, logs, run_kernel(self._mode, propagate, self.steps * len(logs), *arrays)

    def _size(self, variables: Iterable[int]) -> int:
        return math.prod(self._sizes[variable] for variable in variables)

    def _build_cliques(self, network: Network, order: EliminationOrder) -> _Clique:
        """Returns an empty root that joins the parts of the network. Each variable gets a leaf."""
        rank = {variable: place for place, variable in enumerate(order.separators)}
        root = _Clique([], [])
        homes: dict[int, _Clique] = {}
        for variable, separator in reversed(order.separators.items()):
            shared = sorted(separator, key=rank.__getitem__)
            parent = homes[shared[0]] if shared else root
            if shared and len(shared) == len(parent.scope):
                parent.own.insert(0, variable)
                homes[variable] = parent
            else:
                homes[variable] = _Clique([variable], shared)
                parent.children.append(homes[variable])
        for family, potential in zip(network.families, network.cpts, strict=True):
            homes[min(family, key=rank.__getitem__)].factors.append((family, potential))
        largest_first = sorted(dict.fromkeys(homes.values()), key=lambda clique: -self._size(clique.scope))
        smallest = {variable: clique for clique in largest_first for variable in clique.scope}
        for variable in network.visible:
            smallest[variable].children.append(_Clique([], [variable], state=network.starts[variable]))
        return root

    def _group_children(self, clique: _Clique) -> None:
        """Puts children with small separators under one new clique, as each costs a pass over its parent."""
        size = self._size(clique.scope)
        if size < _WORTH_GROUPING or len(clique.children) < 2:
            return
        groups: list[tuple[set[int], list[_Clique]]] = []
        wide = []
        for child in sorted(clique.children, key=lambda child: -self._size(child.shared)):
            if self._size(child.shared) * 2 > size:
                wide.append(child)
                continue
            joined = [self._size(scope.union(child.shared)) for scope, _ in groups]
            if joined and min(joined) * 2 <= size:
                scope, members = groups[joined.index(min(joined))]
                scope.update(child.shared)
                members.append(child)
            else:
                groups.append((set(child.shared), [child]))
        clique.children = wide + [
            _Clique([], [each for each in clique.scope if each in scope], members)
            if members[1:]
            else members[0]
            for scope, members in groups
        ]

    def _conditionals(self, cliques: list[_Clique]) -> list[Array]:
        """Returns each clique's potential under no evidence: P(own variables | separator)."""
        potentials: list[Array] = []
        messages: dict[_Clique, tuple[Sequence[int], Array]] = {}
        for clique in reversed(cliques):
            if clique.state >= 0:
                potentials.append(np.empty(0))
                continue
            scope = clique.scope
            potential = np.ones([self._sizes[each] for each in scope])
            received = [messages.pop(child) for child in clique.children if child.state < 0]
            for variables, factor in clique.factors + received:
                turned = factor.transpose([variables.index(each) for each in scope if each in variables])
                potential *= turned.reshape([self._sizes[each] if each in variables else 1 for each in scope])
            message = np.asarray(potential.sum(tuple(range(len(clique.own)))))
            messages[clique] = clique.shared, message
            potentials.append(np.asarray(safe_divide(potential, message)))
        return potentials[::-1]

    def _lay_out(self, cliques: list[_Clique], starts: list[int]) -> None:
        rows, maps = [[0, 0, 1, 1, 0, 0, 0, 0, -1]], []
        message, mapped, self.steps = 1, 0, 2 * len(self._potentials)
        for number, parent in enumerate(cliques):
            scope = parent.scope
            strides = {variable: self._size(scope[axis + 1 :]) for axis, variable in enumerate(scope)}
            for child in parent.children:
                bases = self._places(child.shared, strides) + starts[number]
                offsets = self._places([each for each in scope if each not in child.shared], strides)
                potential = [starts[len(rows)], self._size(child.own), len(bases)]
                rows.append(
                    [number, *potential, message, mapped, mapped + len(bases), len(offsets), child.state]
                )
                maps += [bases, offsets]
                message += len(bases)
                mapped += len(bases) + len(offsets)
                self.steps += 2 * len(bases) * len(offsets) + 20
        self._cliques, self._maps = np.array(rows, np.int64), np.concatenate(maps).astype(np.uint32)

    def _places(self, variables: list[int], strides: dict[int, int]) -> NDArray[np.intp]:
        places = np.zeros(1, np.intp)
        for variable in variables:
            places = (places[:, None] + np.arange(self._sizes[variable]) * strides[variable]).ravel()
        return places
