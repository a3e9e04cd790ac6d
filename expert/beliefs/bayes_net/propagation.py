"""The kernel that passes messages up and down a junction tree.

A row of `cliques` describes one, and parents come before their children. A clique's potential is `[own,
shared]`: P(own variables | separator). So a branch with no evidence would send up all ones, and is skipped.
The parent's entries that agree with separator entry `s` are at `maps[BASES + s] + maps[OFFSETS + r]`, for
each `r` below REST.

A *sparse* clique keeps only its ENTRIES that are possible before any evidence (Jensen and Andersen, 1990).
Its entry `e` agrees with entry `maps[KEYS + e]` of its own separator, and with entry `maps[BASES + e]` of a
child's, where BASES is the child's. A separator between two sparse cliques also keeps only what is possible.
"""

from typing import Any

import numpy as np

from expert.util.intrinsics import log

PARENT, POTENTIAL, OWN, SHARED, MESSAGE, BASES, OFFSETS, REST, STATE, ENTRIES, KEYS = range(11)
"""STATE is where the states start in the layout, for a leaf that stands for one variable, and else -1.
ENTRIES is 0 for a dense clique."""


def propagate(cliques: Any, maps: Any, potentials: Any, likelihoods: Any, marginals: Any, logs: Any) -> float:
    """Fills `marginals[state, case]` and `logs[case]`, and returns the least P(evidence) of a case."""
    count = len(cliques)
    posteriors = np.empty(len(potentials))
    upward = np.empty(cliques[count - 1, MESSAGE] + cliques[count - 1, SHARED])
    downward = np.empty(len(upward))
    is_touched = np.empty(count, np.bool_)
    least = 1.0
    for case in range(len(logs)):
        is_touched[:] = False
        scale = 0.0
        for clique in range(count - 1, -1, -1):
            shared, message, state = cliques[clique, SHARED], cliques[clique, MESSAGE], cliques[clique, STATE]
            if state >= 0:
                low = high = likelihoods[state, case]
                for s in range(1, shared):
                    low = min(low, likelihoods[state + s, case])
                    high = max(high, likelihoods[state + s, case])
                if high != 1 and high > 0:
                    scale += log(high)
                if low == high and high > 0:
                    continue
                for s in range(shared):
                    upward[message + s] = likelihoods[state + s, case] / high if high > 0 else 0.0
            elif not is_touched[clique]:
                continue
            elif cliques[clique, ENTRIES]:
                _sum_sparse(cliques, clique, maps, cliques[clique, KEYS], posteriors, upward, clique)
            else:
                _sum_own(
                    posteriors, cliques[clique, POTENTIAL], cliques[clique, OWN], shared, upward, message
                )
            if clique > 0:
                parent = cliques[clique, PARENT]
                source = posteriors if is_touched[parent] else potentials
                if cliques[parent, ENTRIES]:
                    _scale_sparse(
                        cliques, parent, maps, cliques[clique, BASES], source, posteriors, upward, message
                    )
                else:
                    _absorb(cliques, clique, maps, upward, source, posteriors)
                is_touched[parent] = True
        chance = upward[0] if is_touched[0] else 1.0
        least = min(least, chance)
        logs[case] = log(chance) + scale
        downward[0] = 1.0
        for clique in range(count):
            shared, message, state = cliques[clique, SHARED], cliques[clique, MESSAGE], cliques[clique, STATE]
            parent = cliques[clique, PARENT]
            if cliques[parent, ENTRIES]:
                _sum_sparse(cliques, parent, maps, cliques[clique, BASES], posteriors, downward, clique)
            elif clique > 0:
                _project(cliques, clique, maps, posteriors, downward)
            if state >= 0:
                total = 0.0
                for s in range(shared):
                    total += downward[message + s]
                for s in range(shared):
                    marginals[state + s, case] = downward[message + s] / total
                continue
            if is_touched[clique]:
                _divide(downward, upward, message, shared)
            source = posteriors if is_touched[clique] else potentials
            start, own = cliques[clique, POTENTIAL], cliques[clique, OWN]
            if cliques[clique, ENTRIES]:
                _scale_sparse(
                    cliques, clique, maps, cliques[clique, KEYS], source, posteriors, downward, message
                )
            else:
                _spread(source, posteriors, start, own, shared, downward, message)
    return least


# Unsigned indices spare the compiled loops a test for counting from the end.


def _sum_own(posteriors: Any, start: int, own: int, shared: int, upward: Any, message: int) -> None:
    for s in range(shared):
        upward[np.uint64(message + s)] = posteriors[np.uint64(start + s)]
    for o in range(1, own):
        for s in range(shared):
            upward[np.uint64(message + s)] += posteriors[np.uint64(start + o * shared + s)]


def _divide(downward: Any, upward: Any, message: int, shared: int) -> None:
    for s in range(shared):
        place = np.uint64(message + s)
        downward[place] = downward[place] / upward[place] if upward[place] > 1e-300 else 0.0


def _spread(
    source: Any, posteriors: Any, start: int, own: int, shared: int, downward: Any, message: int
) -> None:
    for o in range(own):
        for s in range(shared):
            place = np.uint64(start + o * shared + s)
            posteriors[place] = source[place] * downward[np.uint64(message + s)]


def _absorb(cliques: Any, clique: int, maps: Any, upward: Any, source: Any, posteriors: Any) -> None:
    bases, offsets, message = cliques[clique, BASES], cliques[clique, OFFSETS], cliques[clique, MESSAGE]
    rest = cliques[clique, REST]
    for s in range(cliques[clique, SHARED]):
        base, factor = maps[np.uint64(bases + s)], upward[np.uint64(message + s)]
        for r in range(rest):
            place = base + maps[np.uint64(offsets + r)]
            posteriors[place] = source[place] * factor


def _project(cliques: Any, clique: int, maps: Any, posteriors: Any, downward: Any) -> None:
    bases, offsets, message = cliques[clique, BASES], cliques[clique, OFFSETS], cliques[clique, MESSAGE]
    rest = cliques[clique, REST]
    for s in range(cliques[clique, SHARED]):
        base, total = maps[np.uint64(bases + s)], 0.0
        for r in range(rest):
            total += posteriors[base + maps[np.uint64(offsets + r)]]
        downward[np.uint64(message + s)] = total


def _sum_sparse(
    cliques: Any, clique: int, maps: Any, keys: int, posteriors: Any, messages: Any, below: int
) -> None:
    """Sums a sparse clique onto the separator of `below`, which is that clique or a child."""
    start, message = cliques[clique, POTENTIAL], cliques[below, MESSAGE]
    for s in range(cliques[below, SHARED]):
        messages[np.uint64(message + s)] = 0.0
    for e in range(cliques[clique, ENTRIES]):
        messages[np.uint64(message + maps[np.uint64(keys + e)])] += posteriors[np.uint64(start + e)]


def _scale_sparse(
    cliques: Any, clique: int, maps: Any, keys: int, source: Any, posteriors: Any, messages: Any, message: int
) -> None:
    """Multiplies a sparse clique by a message."""
    start = cliques[clique, POTENTIAL]
    for e in range(cliques[clique, ENTRIES]):
        factor = messages[np.uint64(message + maps[np.uint64(keys + e)])]
        posteriors[np.uint64(start + e)] = source[np.uint64(start + e)] * factor
