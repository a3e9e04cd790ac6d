"""Bayesian networks, read from a file (`formats`) or written in the knowledge base (`written`).

Read `network`, `model` and `belief` first. Exact inference is in `junction_tree` and `elimination`, and
approximate inference starts at `sampled`. A CPT is a node's conditional probability table.
"""

from expert.beliefs.bayes_net.supported import METHODS, SUFFIXES
from expert.beliefs.interface import Model
from expert.beliefs.specification import Specification

__all__ = ["METHODS", "SUFFIXES", "build"]


def build(specification: Specification) -> Model:
    # Imported here, since every load looks at SUFFIXES and most need no network.
    from expert.beliefs.bayes_net import model

    return model.build(specification)
