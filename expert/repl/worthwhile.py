"""Decides when to pause an interview on a network file, where nearly every question tells something."""

import numpy as np

from expert.api.knowledge_base import KnowledgeBase
from expert.api.session import Session
from expert.beliefs.information import entropy
from expert.engine.compiled import compiled_kb
from expert.results.question import Question

_LEAST_SHARE = 0.01


def worthwhile_question(session: Session, goals: list[str]) -> Question | None:
    """Returns a question that is expected to remove at least 1% of a goal's prior entropy, or None.

    A share of entropy suits rare and common diseases alike. A fixed probability would not: "no" for a rare
    one reaches it before any question.
    """
    kb, start = KnowledgeBase(compiled_kb(session)), KnowledgeBase(compiled_kb(session)).run(goals=goals)
    for place in range(len(goals)):
        own = kb.session(session.answers, goals=goals[place:] + goals[:place]) if place else session
        if not (question := own.next_question()):
            return None
        if not (reason := question.consulting):
            return question
        prior = np.array([p for _, p in start.values(reason.subjects[0].name)])
        if reason.bits >= _LEAST_SHARE * entropy(prior):
            return question
    # An interview never pauses before its first question.
    return None if session.answers else session.next_question()
