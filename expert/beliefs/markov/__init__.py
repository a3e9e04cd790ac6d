"""Markov chains of any order over letters, words or symbols. Read `units`, `ngrams`, then `belief`."""

from expert.beliefs.markov.building import build

__all__ = ["build"]
