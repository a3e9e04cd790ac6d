"""Hill climbing: adds, removes or reverses the arrow that raises the score most, until none does."""

import math
from collections.abc import Sequence
from graphlib import TopologicalSorter
from random import Random

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array
from expert.learning.bayes_net.counting import FamilyCounter
from expert.learning.bayes_net.limits import LARGEST_CPT, is_tractable
from expert.learning.bayes_net.variables import DiscreteColumn, Parents
from expert.learning.settings import Progress

_LEAST_GAIN = 1e-5
_WHOLE = np.array([0, 1])
_MOST_RESTARTS = 40


class HillClimber:
    """Searches for arrows among variables with no gaps, by BDeu with this prior or, with None, by BIC."""

    def __init__(self, variables: Sequence[DiscreteColumn], prior: float | None, max_parents: int) -> None:
        self._counter, self._prior, self._max_parents = FamilyCounter(variables), prior, max_parents
        self._sizes = [each.size for each in variables]
        self._known: dict[tuple[int, tuple[int, ...]], tuple[float, Array]] = {}

    def search(self, seed: int, progress: Progress) -> Parents:
        """Returns the best structure found by climbing, with restarts.

        An early arrow often points the wrong way, so each restart turns one node's arrows outward.
        """
        best = self._climb([() for _ in self._sizes], progress)
        nodes = Random(seed).sample(range(len(best)), min(len(best), _MOST_RESTARTS))
        for count, node in enumerate(nodes, 1):
            progress(f"Hill climbing, restart {count} of {len(nodes)}")
            if best[node]:
                other = self._climb(self._perturbed(best, node), lambda message: None)
                if self._score(other) > self._score(best) - _LEAST_GAIN:
                    best = other
        return best

    def thinned(self, parents: Parents) -> Parents:
        """Returns the structure with its weakest arrows removed until exact inference is tractable."""
        parents = list(parents)
        while any(parents) and not is_tractable(parents, self._sizes):
            for _ in range(sum(map(len, parents)) // 50 + 1):
                gains = np.where(_arrows(parents), self._gains(parents), -np.inf)
                _toggle(parents, *divmod(int(gains.argmax()), len(parents)))
        return parents

    def _perturbed(self, parents: Parents, node: int) -> Parents:
        perturbed = list(parents)
        perturbed[node] = ()
        for parent in parents[node]:
            if self._family(parent, perturbed[parent])[1][node] > 0:
                _toggle(perturbed, parent, node)
        return perturbed

    def _climb(self, parents: Parents, progress: Progress) -> Parents:
        while True:
            arrows, gains = _arrows(parents), self._gains(parents)
            above, has_detour = _ancestors(parents)
            toggles = np.where(above.T, -np.inf, gains)
            reversals = np.where(arrows & ~has_detour, gains + gains.T, -np.inf)
            # Moves within rounding error of the best are ties, and the first wins.
            moves = np.array([toggles, reversals])
            if (top := moves.max()) < _LEAST_GAIN:
                return parents
            is_reversal, child, parent = map(int, np.argwhere(moves > top - _LEAST_GAIN / 2)[0])
            _toggle(parents, child, parent)
            if is_reversal:
                _toggle(parents, parent, child)
            progress(f"Hill climbing, {sum(map(len, parents))} arrows")

    def _score(self, parents: Parents) -> float:
        return sum(self._family(*each)[0] for each in enumerate(parents))

    def _gains(self, parents: Parents) -> Array:
        return np.array([self._family(*each)[1] for each in enumerate(parents)])

    def _family(self, child: int, parents: tuple[int, ...]) -> tuple[float, Array]:
        """Returns a family's score, and the gain from adding each variable as a parent or dropping it."""
        if known := self._known.get((child, parents)):
            return known
        counter, size = self._counter, self._sizes[child]
        shape = [self._sizes[each] for each in (*parents, child)]
        counts = counter.against_all([*parents, child])
        own = counts[:, : self._sizes[0]].sum(1).reshape(shape)
        scores = np.full(len(self._sizes), -np.inf)
        fits = math.prod(shape) * counter.sizes <= LARGEST_CPT
        if len(parents) < self._max_parents and fits.any():
            wider = counter.scores(counts.reshape(-1, size, counts.shape[1]), counter.starts, self._prior)
            scores[fits] = wider[fits]
        scores[child] = -np.inf
        for axis, parent in enumerate(parents):
            scores[parent] = counter.scores(own.sum(axis).reshape(-1, size, 1), _WHOLE, self._prior)[0]
        score = float(counter.scores(own.reshape(-1, size, 1), _WHOLE, self._prior)[0])
        known = self._known[child, parents] = score, scores - score
        return known


def _toggle(parents: Parents, child: int, parent: int) -> None:
    parents[child] = tuple(sorted({*parents[child]} ^ {parent}))


def _arrows(parents: Parents) -> NDArray[np.bool_]:
    """Returns the adjacency matrix `[child, parent]`."""
    arrows = np.zeros((len(parents), len(parents)), bool)
    arrows.put([child * len(parents) + each for child, own in enumerate(parents) for each in own], True)
    return arrows


def _ancestors(parents: Parents) -> NDArray[np.bool_]:
    """Returns two matrices `[node, other]`: other is an ancestor of the node; and of one of its parents."""
    near, far = [0] * len(parents), [0] * len(parents)
    for node in TopologicalSorter(dict(enumerate(parents))).static_order():
        for parent in parents[node]:
            far[node] |= near[parent]
            near[node] |= near[parent] | 1 << parent
    packed = b"".join(each.to_bytes(len(parents) // 8 + 1, "little") for each in near + far)
    rows = np.frombuffer(packed, np.uint8).reshape(2, len(parents), -1)
    return np.unpackbits(rows, -1, len(parents), "little").astype(bool)
