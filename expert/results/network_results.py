"""What a result says of its networks, beyond their probabilities."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from expert.compiler.program.declarations import Goal, Model
from expert.compiler.program.unparse import unparse_goal
from expert.engine.cases.changes import write_entries
from expert.engine.models.posterior import model_errors
from expert.engine.network_queries import NetworkChange, chosen_model, find_node
from expert.errors import AnswerError, ExpertError
from expert.results.model_results import ModelResults

if TYPE_CHECKING:
    from collections.abc import Sequence

    from expert.api.knowledge_base import KnowledgeBase
    from expert.api.result import Result


class MostProbable(NamedTuple):
    """The likeliest states of all a network's variables together."""

    states: dict[str, str]
    joint: float
    """The probability of these states and the evidence."""
    posterior: float
    """Their probability given the evidence."""
    log_joint: float
    """The natural logarithm of `joint`, which may itself be too small for a float."""


class NetworkResults(ModelResults):
    """The `model` may be left out if there is only one network."""

    kb: KnowledgeBase
    _goals: Sequence[Goal] | None

    def effective_samples(self, model: str | None = None) -> float | None:
        """How many independent samples a model's estimates are worth. None if it is exact."""
        sizes = self._of_samples(model, "effective_samples")
        return None if sizes is None else float(np.min(sizes))

    def has_mixed(self, model: str | None = None) -> bool:
        """False if a model's estimates come from chains that disagree."""
        found = self._of_samples(model, "has_mixed")
        return found is None or bool(found)

    def most_probable(self, model: str | None = None) -> MostProbable:
        found, belief = self._belief(model)
        if not hasattr(belief, "explanation"):
            raise AnswerError(found.name, "only a network has a most probable explanation.")
        with model_errors(found):
            places, logs = belief.explanation()
            log_joint, log_evidence = logs.item(), getattr(belief, "exact", belief).log_evidence.item()
        variables = found.implementation.variables
        states = {name: variables[name].states[place.item()] for name, place in places.items()}
        return MostProbable(
            states, math.exp(log_joint), math.exp(min(log_joint - log_evidence, 0)), log_joint
        )

    def intervene(self, values: Mapping[str, Any], *, model: str | None = None) -> Result:
        """The result of the same case if these variables are set, rather than seen, to be in these states."""
        if not isinstance(values, Mapping):
            raise ExpertError('give the variables with their states, as in {"sprinkler": "yes"}.')
        case, held = self.evaluated.case, dict[str, dict[str, int]]()
        assumed = write_entries(case.entries(), case.base_facts)
        for key, raw in values.items():
            node = find_node(self.kb.program, key, model)
            owner, name = node.model, node.variable.name
            if owner.context is not self.kb.program.contexts[0]:
                hint = f"Give the model the option intervene = [{name}], and answer that for the instance."
                raise AnswerError(key, f"each {owner.context.name} has its own {owner.name}. {hint}")
            if (place := self._state_of(node, key, raw)) is None:
                raise AnswerError(key, "give the state to set it to.")
            if held.setdefault(owner.name, {}).setdefault(name, place) != place:
                raise AnswerError(key, "this is set to two different states. Keep one of them.")
            for link in owner.links:
                if link.variable.name == name:
                    fitting = (value for value, own in link.states.items() if own == place)
                    assumed[link.attribute.name] = next(fitting, None)
        kb = self.kb.altered([NetworkChange(name, {}, places) for name, places in held.items()])
        return kb.run(goals=[unparse_goal(goal) for goal in self._goals or ()], assume=assumed)

    def _of_samples(self, key: str | None, ability: str) -> Any:
        model, belief = self._belief(key)
        with model_errors(model):
            found = getattr(belief, ability, None)
        if found is None and not getattr(belief, "is_exact", True):
            raise AnswerError(model.name, "this model does not say. See the result's `approximate`.")
        return found

    def _belief(self, key: str | None) -> tuple[Model, Any]:
        model, instance = self._model(chosen_model(self.kb.program, None).name if key is None else key)
        return model, self._posterior(model, instance).belief
