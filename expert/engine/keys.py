"""Keys such as `culture[1].organism[2].gram`, and the answers that a case gives for them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from expert.compiler.program import Attribute, Context, Program
from expert.engine.answers import Answer, Refusal, Shorthand, read_answer
from expert.errors import AnswerError
from expert.text import fold, listing, meant

MAX_INSTANCES = 100_000

Path = tuple[tuple[Context, int], ...]

EXISTENCE = Attribute("", "yes/no", Context("", 0), 0)
"""Stands in as the attribute of a key that asks whether an instance exists."""

_PART = re.compile(r"\s*([^\s.\[\]]+)\s*(?:\[\s*([0-9]{1,12})\s*\]\s*)?").fullmatch


def word_path(path: Path) -> str:
    return ".".join(f"{context.name}[{number}]" for context, number in path)


class Key(NamedTuple):
    """An attribute of the instance at `path`, or a whole list of instances, or else that instance."""

    path: Path
    subject: Attribute | Context | None

    def __str__(self) -> str:
        return ".".join(filter(None, [word_path(self.path), self.subject.name if self.subject else ""]))

    @property
    def attribute(self) -> Attribute | None:
        return self.subject if isinstance(self.subject, Attribute) else None


def read_key(program: Program, text: object, within: Path = ()) -> Key:
    """`within` is the instance that the key is written in."""
    context = within[-1][0] if within else program.contexts[0]
    if isinstance(text, str) and (member := context.members.get(fold(text))):
        return Key(within, member)
    full = f"{word_path(within)}.{text}" if within else str(text)[:200]
    parts = [_PART(part) for part in text.split(".")] if isinstance(text, str) else [None]
    path = within
    for place, part in enumerate(parts, 1):
        member = context.members.get(fold(part[1])) if part else None
        if not part or not member:
            raise AnswerError(full, _why_unknown(program, context, part[1] if part else str(text)))
        if part[2] is None and place == len(parts):
            return Key(path, member)
        if isinstance(member, Attribute):
            raise AnswerError(full, f"{member.name} is an attribute, so nothing can follow it.")
        if not 1 <= int(part[2] or 0) <= MAX_INSTANCES:
            raise AnswerError(
                full, f"instances are numbered from 1 to {MAX_INSTANCES:,}, as in {member.name}[1]."
            )
        path, context = (*path, (member, int(part[2]))), member
    return Key(path, None)


def find_attribute(program: Program, name: str) -> Attribute:
    if attribute := program.attributes.get(fold(name)):
        return attribute
    near = meant(name, (attribute.name for attribute in program.attributes.values()))
    hint = (
        f"Did you mean {near}?"
        if near
        else f"The goals are {listing([goal.name for goal in program.goals], 'and')}."
    )
    raise AnswerError(name, f"there is no such attribute. {hint}")


def example_key(attribute: Attribute) -> Key:
    return Key(tuple((context, 1) for context in attribute.context.lineage()[1:]), attribute)


def _why_unknown(program: Program, context: Context, name: str) -> str:
    if elsewhere := program.attributes.get(fold(name)):
        return f"{elsewhere.name} does not belong here. Its key is like {example_key(elsewhere)}."
    members = context.members.values()
    if near := meant(name, (member.name for member in members)):
        return f"there is no such key. Did you mean {near}?"
    inputs = [member.name for member in members if isinstance(member, Context) or member.accepts_answers]
    return (
        f"there is no such key. The inputs are {listing(inputs, 'and')}."
        if inputs
        else "there is no such key."
    )


def read_entry(key: Key, raw: Any, assuming: bool = False, shorthand: Shorthand = str) -> Answer:
    """The answer for an attribute, or for whether an instance exists."""
    attribute = key.attribute or EXISTENCE
    if not assuming and not attribute.accepts_answers:
        raise AnswerError(
            str(key), "the rules conclude this, so it takes no answer. To try out a value, use whatif."
        )
    try:
        answer = read_answer(attribute, raw, shorthand)
    except Refusal as refusal:
        raise AnswerError(str(key), str(refusal)) from None
    if attribute is EXISTENCE and answer not in (1, -1, None):
        raise AnswerError(
            str(key), "an instance exists or does not. Give yes, no or unknown, with no certainty."
        )
    return answer


def read_entries(
    program: Program, answers: Mapping[str, Any], assuming: bool = False, within: Path = ()
) -> Iterator[tuple[Key, Answer]]:
    """The answers with flat keys. A list of instances ends with a "no" for the one after the last."""
    for text, raw in answers.items():
        key = read_key(program, text, within)
        if not isinstance(key.subject, Context):
            yield key, read_entry(key, raw, assuming)
        elif raw is None or (isinstance(raw, str) and fold(raw.strip()) in ("unknown", "?")):
            yield Key((*key.path, (key.subject, 1)), None), None
        elif not isinstance(raw, list | tuple) or not all(isinstance(item, Mapping) for item in raw):
            raise AnswerError(
                str(key), f"give a list with a mapping of answers for each {key.subject.name}, or []."
            )
        else:
            for number, item in enumerate(raw, 1):
                path = (*key.path, (key.subject, number))
                yield Key(path, None), 1.0
                yield from read_entries(program, item, assuming, path)
            yield Key((*key.path, (key.subject, len(raw) + 1)), None), -1.0
