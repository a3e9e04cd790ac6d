"""Turns a plug-in's NaN into an error, since the engine would take it for "unknown"."""

from typing import Any

import numpy as np

from expert.beliefs.distributions import Categorical, Mixture, Normal
from expert.beliefs.histogram import Histogram
from expert.errors import ExpertError

_METHODS = frozenset(
    ["prior", "observe", "marginal", "marginals", "joint", "history", "below", "above", "quantile"]
)
_FIGURES = frozenset(["log_evidence", "mean", "sd", "mode"])


class NanGuard:
    """A proxy for a plug-in's model, belief or distribution, which raises an error at a NaN result."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.inner, name)
        if name in _METHODS:
            return lambda *arguments: _checked(name, found(*arguments))
        # A sampler may be unable to tell how probable evidence is that it knows to be possible.
        is_excused = name == "log_evidence" and getattr(self.inner, "is_surely_possible", False)
        return _checked(name, found) if name in _FIGURES and not is_excused else found


def _checked(name: str, found: Any) -> Any:
    if isinstance(found, Categorical):
        arrays = [found.probabilities]
    elif isinstance(found, Normal | Mixture | Histogram):
        arrays = [found.mean, found.sd]
    elif name in ("prior", "observe", "marginal", "history"):
        return NanGuard(found)
    else:
        arrays = list(found) if isinstance(found, tuple) else [found]
    if any(np.isnan(each).any() for each in arrays):
        raise ExpertError(f"the plug-in's {name} gave NaN")
    return found
