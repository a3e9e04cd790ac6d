"""Naive Bayes. `training` or `written` makes the `parameters`, and `model` infers from them."""

from expert.beliefs.interface import Model
from expert.beliefs.naive_bayes.model import NaiveBayes
from expert.beliefs.naive_bayes.parameters import Parameters
from expert.beliefs.naive_bayes.training import trained
from expert.beliefs.naive_bayes.written import written
from expert.beliefs.specification import Form, ModelError, Specification
from expert.util.text import fold

__all__ = ["build", "parameters_of"]


def build(specification: Specification) -> Model:
    return NaiveBayes(parameters_of(specification))


def parameters_of(specification: Specification) -> Parameters:
    options = {fold(name): value for name, value in specification.options.items()}
    target = options.get("target")
    if isinstance(target, dict | Form):  # The target is itself named `target`, and this is its prior.
        return written(specification, next(name for name in specification.options if fold(name) == "target"))
    if not isinstance(target, str):
        place = None if target is None else "target"
        raise ModelError("this model needs the name of what it predicts", "Write, say: target = label", place)
    if specification.file or ("data" in options and fold(target) not in options):
        return trained(specification, target)
    return written(specification, target)
