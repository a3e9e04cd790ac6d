"""The kernel of Gibbs sampling."""

import math

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array

Ints = NDArray[np.int64]


def gibbs_sweeps(
    nodes: Ints,
    links: Ints,
    logs: Array,
    places: Ints,
    states: Ints,
    uniforms: Array,
    trace: NDArray[np.int32],
) -> None:
    """Draws each free node in turn given all the others, in each chain, once for each row of `uniforms`.

    A row of `nodes` is a free node's number of states and the range of its `links`. A link is a CPT that it
    is in, and its stride there. `places[cpt, chain]` is the entry of `logs` that a chain's states pick.
    `uniforms` is `[sweep, node, chain]`, and `trace` takes the states as `[node, sweep, chain]`.
    """
    chains = states.shape[1]
    weights, tops = np.empty((nodes[:, 0].max(), chains)), np.empty(chains)
    for turn in range(len(uniforms)):
        for node in range(len(nodes)):
            size, first, last = nodes[node, 0], nodes[node, 1], nodes[node, 2]
            for chain in range(chains):
                tops[chain] = -np.inf
            for state in range(size):
                for chain in range(chains):
                    weights[state, chain] = 0.0
                for link in range(first, last):
                    cpt, stride = links[link, 0], links[link, 1]
                    for chain in range(chains):
                        place = places[cpt, chain] + (state - states[node, chain]) * stride
                        weights[state, chain] += logs[np.uint64(place)]
                for chain in range(chains):
                    tops[chain] = max(tops[chain], weights[state, chain])
            for chain in range(chains):
                total = 0.0
                for state in range(size):
                    total += math.exp(max(weights[state, chain] - tops[chain], -700.0))
                    weights[state, chain] = total
                point, chosen = (1 - uniforms[turn, node, chain]) * total, 0
                for state in range(size - 1):
                    chosen += point > weights[state, chain]
                trace[node, turn, chain] = chosen
            for link in range(first, last):
                cpt, stride = links[link, 0], links[link, 1]
                for chain in range(chains):
                    places[cpt, chain] += (trace[node, turn, chain] - states[node, chain]) * stride
            for chain in range(chains):
                states[node, chain] = trace[node, turn, chain]
