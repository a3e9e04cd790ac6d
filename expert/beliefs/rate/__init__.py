"""Unknown rates: Beta and Dirichlet beliefs. Read `belief`, then `counts` and `beta`."""

from expert.beliefs.rate.building import build

__all__ = ["build"]
