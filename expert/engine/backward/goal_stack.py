"""A question that is wanted, and the rules that it is wanted for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from expert.compiler.lowering.node_map import Violation
from expert.compiler.program.declarations import (
    Advice,
    Attribute,
    Conclusion,
    Context,
    Derivation,
    Goal,
    Link,
    Model,
    ModelVariable,
)
from expert.engine.cases.instances import Instance
from expert.engine.cases.keys import Fact
from expert.engine.models.value_of_information import CostBenefit
from expert.values import Value

Purpose = Goal | Advice | Violation | None
"""What a question serves in the end: a goal, advice, a pending fault, or nothing, for `ask always`."""


class ModelRequest(NamedTuple):
    """An input that a model wants, and how many bits it is expected to tell about the subjects."""

    model: Model
    subjects: Sequence[ModelVariable]
    link: Link
    bits: float
    price: CostBenefit | None = None
    """If it is a decision that wants it."""


@dataclass(slots=True, eq=False)
class GoalStack:
    """A rule or a model that is being tried, and the one that it is being tried for."""

    reason: Conclusion | Derivation | Advice | ModelRequest
    instance: Instance
    parent: "GoalStack | None"
    bindings: Mapping[Any, Value] = field(default_factory=dict)


@dataclass(slots=True)
class PendingQuestion:
    """An attribute of the instance, a fact, or whether the instance has one more of a context."""

    subject: Attribute | Fact | Context
    instance: Instance
    goal_stack: GoalStack | None = None
    purpose: Purpose = None
    number: int = 0
    """Which instance to ask about, if not the one after the last."""
