"""Slow, obvious counterparts of what the network learner does."""

import math
from collections import Counter
from itertools import product

import numpy as np

import expert
from expert.beliefs.bayes_net.network import Node
from expert.learning.bayes_net import nodes_of


def random_nodes(seed, count=5, most_parents=2):
    random, nodes = np.random.default_rng(seed), []
    for place in range(count):
        parents = [nodes[each] for each in random.permutation(place)[:most_parents]]
        states = ("p", "q", "r")[: random.integers(2, 4)]
        table = random.dirichlet(np.ones(len(states)), [len(each.states) for each in parents])
        nodes.append(
            Node(f"v{place}", tuple(each.name for each in parents), states, 0.8 * table + 0.2 / len(states))
        )
    return nodes


def worlds(nodes):
    """Each whole case, with its probability."""
    for places in product(*(range(len(node.states)) for node in nodes)):
        at = dict(zip((node.name for node in nodes), places, strict=True))
        chance = math.prod(node.cpt[tuple(at[each] for each in (*node.parents, node.name))] for node in nodes)
        yield {node.name: node.states[at[node.name]] for node in nodes}, chance


def draw(nodes, rows, seed=0, missing=0.0):
    random = np.random.default_rng(seed)
    cases, chances = zip(*worlds(nodes), strict=True)
    chosen = random.choice(len(cases), rows, p=np.array(chances) / sum(chances))
    return {
        node.name: ["?" if random.random() < missing else cases[each][node.name] for each in chosen]
        for node in nodes
    }


def tally(columns, names):
    return Counter(zip(*(columns[name] for name in names), strict=True))


def family_score(columns, child, parents, prior):
    """BDeu, or BIC if the prior is None."""
    cells, rows = tally(columns, [*parents, child]), Counter()
    for cell, count in cells.items():
        rows[cell[:-1]] += count
    size, combinations = len(set(columns[child])), math.prod(len(set(columns[each])) for each in parents)
    if prior is None:
        fit = sum(count * math.log(count / rows[cell[:-1]]) for cell, count in cells.items())
        return fit - math.log(len(columns[child])) / 2 * combinations * (size - 1)

    def total(counts, share):
        return sum(math.lgamma(share + count) - math.lgamma(share) for count in counts.values())

    return total(cells, prior / combinations / size) - total(rows, prior / combinations)


def learned(columns, target=None, **settings):
    until = {} if target is None else {"until": 1}
    return expert.learn(columns, target, "bayes_net", **until | settings)


def learned_nodes(columns, target=None, **settings):
    return {node.name: node for node in nodes_of(learned(columns, target, **settings).kb)}
