"""Metropolis sampling and expectations (`sampling`), and a kind of model that rests on them (`kind`)."""

from expert.beliefs.monte_carlo.kind import density_kind
from expert.beliefs.monte_carlo.sampling import Expectation, Samples, expectation, metropolis

__all__ = ["Expectation", "Samples", "density_kind", "expectation", "metropolis"]
