"""Reads the options of a `rate` model."""

from collections.abc import Mapping

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.options import known_options, names, numbers, refuse_file
from expert.beliefs.rate.belief import Rates
from expert.beliefs.rate.counts import LARGEST
from expert.beliefs.specification import Literal, ModelError, Specification
from expert.util.kernels import kernel_mode

_LEAST_WEIGHT = 1e-6


def build(specification: Specification) -> Rates:
    refuse_file(specification, "a rate model")
    options = known_options(specification, ("outcomes", "prior"), ("outcomes",))
    outcomes = names(options, "outcomes")
    if len(outcomes) < 2:
        hint = f"Name the other too, as in: outcomes = [{outcomes[0]}, other]"
        raise ModelError("a rate needs two outcomes or more", hint, "outcomes")
    model = Rates(outcomes, _weights(options, len(outcomes)), kernel_mode())
    if len(model.rates) < len(outcomes):
        raise ModelError("two outcomes differ only in spaces and underscores", "Rename one.", "outcomes")
    return model


def _weights(options: Mapping[str, Literal], size: int) -> Array:
    if isinstance(prior := options.get("prior", 1.0), float):
        weights = np.full(size, prior)
    else:
        weights = numbers(options, "prior", (size,), "one for each outcome, in the same order")
    for place in np.flatnonzero((weights < _LEAST_WEIGHT) | (weights > LARGEST)):
        raise ModelError(
            f"a prior count is from {_LEAST_WEIGHT:f} to {LARGEST:,.0f}",
            "Write prior = 1 to favour no rate. The maximum-likelihood estimate is OUTCOME_share.",
            "prior",
            int(place),
        )
    return weights
