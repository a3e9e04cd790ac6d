"""A consultation in progress: a knowledge base and the answers so far."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from expert.compiler.program import Attribute
from expert.engine.case import Entries, require_mapping
from expert.engine.entries import Changes, forgotten, read_changes, write_entries
from expert.engine.keys import read_key
from expert.errors import AnswerError
from expert.files import replacing
from expert.question import Question
from expert.result import Result

if TYPE_CHECKING:
    from expert.knowledge_base import KnowledgeBase


class Session:
    """Made by `KnowledgeBase.session`. A call that raises leaves it as it was."""

    def __init__(
        self, kb: KnowledgeBase, answers: Entries, assumed: Changes, goals: Sequence[Attribute] | None
    ) -> None:
        self.kb = kb
        self._assumed = assumed
        self._goals = goals
        self._move_to(answers)

    def _move_to(self, answers: Entries) -> None:
        entries = self._assumed.applied_to(answers) if self._assumed.entries else answers
        self._result = Result(self.kb, self.kb.assess(entries), self._goals)
        self._answers = answers

    @property
    def answers(self) -> dict[str, Any]:
        """The answers in the order given, as a case with flat keys."""
        return write_entries(self._answers)

    def next_question(self) -> Question | None:
        """The question that matters next, or None when no answer could change a conclusion."""
        return self._result.next

    def answer(self, key: str, answer: Any) -> None:
        """Answers a key, in place of any earlier answer. Ending a list drops the instances after it."""
        self.update({key: answer})

    def update(self, answers: Mapping[str, Any]) -> None:
        """Gives several answers as one change."""
        changes = read_changes(self.kb.program, require_mapping(answers))
        for key, answer in changes.entries.items():
            if self._assumed.entries.get(key, answer) != answer:
                raise AnswerError(str(key), "this session assumes it, so it takes no other answer.")
        self._move_to(changes.applied_to(self._answers))

    def forget(self, key: str) -> None:
        """Takes back an answer. For an instance, that is all that was said from it to the end of its list."""
        self._move_to(forgotten(self._answers, [read_key(self.kb.program, key)]))

    def result(self) -> Result:
        """The conclusions from the answers so far. Later answers do not change it."""
        return self._result

    def __reduce__(self) -> tuple[Any, ...]:
        goals = [goal.name for goal in self._goals or ()]
        # Naming each assumed list keeps it in place of the answered one; flat keys alone would add to that.
        assumed = dict.fromkeys(map(str, self._assumed.lists)) | write_entries(self._assumed.entries)
        return partial(type(self.kb).session, goals=goals, assume=assumed), (self.kb, self.answers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the answers as a case file, whole or not at all."""
        lines = [f"  {_json(key)}: {_json(answer)}" for key, answer in self.answers.items()]
        with replacing(Path(path)) as stream:
            stream.write("{\n" + ",\n".join(lines) + "\n}\n" if lines else "{}\n")


def _json(data: Any) -> str:
    text = json.dumps(data, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(data)
