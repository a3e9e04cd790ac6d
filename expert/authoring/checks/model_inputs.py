"""Finds attributes that are given to a model, but whose rules can only ever point one way."""

from collections.abc import Iterator

from expert.authoring.checks.certainty_bounds import CertaintyBounds
from expert.authoring.checks.reporting import Finding
from expert.compiler.program.declarations import Attribute, Model, Program
from expert.compiler.program.unparse import unparse_fact
from expert.values import ONE_OF, YES_NO


def one_sided_inputs(program: Program, bounds: CertaintyBounds) -> Iterator[Finding]:
    """Yields a finding for each concluded input of a model that rules can only affirm, or only deny.

    The threshold plays no part, since a model counts weaker evidence too.
    """
    for model in program.models.values():
        for link in model.links:
            if not link.attribute.accepts_answers and (finding := _one_sided(model, link.attribute, bounds)):
                yield finding


def _one_sided(model: Model, attribute: Attribute, bounds: CertaintyBounds) -> Finding | None:
    name = attribute.name
    given = f"model {model.name} is given {name}, but nothing can"
    if attribute.type is YES_NO:
        against, support = bounds.value(attribute, True)
        if not against:
            message = f'{given} make {name} "no", so where its rules fail the model gets no evidence'
            hint = f"Define {name} by a formula, or give it an `else` or `default no`."
            return Finding("never-no", model.at, message, hint)
        if not support:
            message = f'{given} make {name} "yes", so where its rules fail the model gets no evidence'
            hint = f"Define {name} by a formula, or give it an `else` or `default yes`."
            return Finding("unconcluded-value", model.at, message, hint)
    elif attribute.type is ONE_OF:
        reachable = [each for each in attribute.values.values() if bounds.value(attribute, each)[1]]
        may_deny = any(each.cf < 0 or each.strength for each in attribute.slots[None].conclusions)
        if len(reachable) == 1 and not may_deny:
            message = (
                f"{given} make `{unparse_fact(attribute, reachable[0])}` false, "
                "so where its rules fail the model gets no evidence"
            )
            return Finding(
                "never-no", model.at, message, "Conclude another value in an `else`, or as a default."
            )
    return None
