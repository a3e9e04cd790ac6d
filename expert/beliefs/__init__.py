"""Probabilistic models behind one interface. Nothing here knows of rules.

Read `interface`, `distributions` and `specification` first: they are the contract with a kind of model.
`events`, `information` and `decisions` compute with any model. Each built-in kind has a folder, and
`temporal` has the code that the time-series models share.
"""

from expert.beliefs.distributions import Categorical, Continuous, Distribution, Mixture, Normal
from expert.beliefs.interface import At, Belief, Evidence, Layout, Model, Variable
from expert.beliefs.specification import Form, Grid, Kind, ModelError, SheetFile, Specification

__all__ = [
    "At",
    "Belief",
    "Categorical",
    "Continuous",
    "Distribution",
    "Evidence",
    "Form",
    "Grid",
    "Kind",
    "Layout",
    "Mixture",
    "Model",
    "ModelError",
    "Normal",
    "SheetFile",
    "Specification",
    "Variable",
]
