"""The limits that keep a learned network readable, and its exact inference quick."""

from collections.abc import Sequence

from expert.beliefs.bayes_net.ordering import elimination_order
from expert.learning.bayes_net.variables import Parents

MOST_COLUMNS = 500
MOST_BINS = 100
LARGEST_CPT = 5000
"""No arrow is added that would give a CPT more probabilities."""
_MOST_CLIQUE_ENTRIES = 1_000_000


def is_tractable(parents: Parents, sizes: Sequence[int]) -> bool:
    order = elimination_order([(*own, child) for child, own in enumerate(parents)], sizes)
    return order is not None and order.entries <= _MOST_CLIQUE_ENTRIES
