"""Hidden Markov models, and plain Markov chains. Read `building`, `belief`, `inference`, `kernels`."""

from expert.beliefs.hmm.building import build

__all__ = ["build"]
