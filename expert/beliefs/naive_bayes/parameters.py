"""The parts of a naive Bayes model, learned or written. A class is a state of the target."""

from dataclasses import dataclass

from expert.beliefs.distributions import Array


@dataclass(frozen=True)
class Categories:
    states: tuple[str, ...]
    probabilities: Array
    """`[class, state]`."""


@dataclass(frozen=True)
class Gaussian:
    """A normal feature. Each array is `[class]`. A constant column has sds of 0, and tells nothing."""

    means: Array
    sds: Array


@dataclass(frozen=True)
class Bins:
    edges: Array
    """A value on an edge is in the bin above it, and one beyond an end is in the bin at that end."""
    probabilities: Array
    """`[class, bin]`."""


@dataclass(frozen=True)
class Words:
    vocabulary: tuple[str, ...]
    probabilities: Array
    """`[class, word]`."""


Feature = Categories | Gaussian | Bins | Words


@dataclass(frozen=True)
class Parameters:
    target: str
    classes: tuple[str, ...]
    prior: Array
    features: dict[str, Feature]
