"""Works out which keys a command means, from the short forms that people type."""

import re

from expert.api.result import Result
from expert.compiler.program.declarations import ModelVariable
from expert.compiler.program.terms import Atom
from expert.compiler.program.unparse import unparse
from expert.engine.compiled import compiled_kb
from expert.errors import AnswerError
from expert.results.question import Question
from expert.util.text import fold, listing

_KEY = r"""[^\s=(]*\s*\((?:"(?:[^"\\]|\\.)*"|[^")])*\)|[^\s=]*"""
_KEY_AND_REST = re.compile(rf"({_KEY})\s*(?:=|is\s)?\s*(.*)", re.IGNORECASE | re.DOTALL).match


def split_key(argument: str) -> tuple[str, str]:
    """Splits `KEY REST`, `KEY=REST` or `KEY is REST` into the key and the rest."""
    match = _KEY_AND_REST(argument)
    assert match
    return match[1], match[2]


def _keys(result: Result, name: str) -> list[str]:
    """Returns the keys that a name refers to. An attribute of a context has a key for each instance."""
    if "[" in name.partition(".")[0] or "(" in name:
        return [name]
    if any(fold(name) == fold(context.name) for context in compiled_kb(result).program.contexts[1:]):
        raise AnswerError(name, f"say which, as in {name}[1], or name one of its attributes.")
    if not (keys := result.keys_of(name)):
        raise AnswerError(name, "this case has no instance with this attribute yet.")
    return keys


def one_key(result: Result, name: str, question: Question | None) -> str:
    """Returns the one key that a name refers to. Among instances, it picks the open question's."""
    keys = _keys(result, name)
    near = [key for key in keys if question and question.key.startswith(key.rpartition(".")[0] + ".")]
    if len(keys) > 1 and len(near) != 1:
        raise AnswerError(name, f"say which: {listing(keys, most=6)}.")
    return (near or keys)[0]


def _estimates_named(result: Result, name: str, value: str, bare: str) -> list[tuple[str, str | None]]:
    """Returns the (key, state) pairs for a model's variable or state that is named without its model.

    `bare` is the whole argument. It is tried as a state of a goal, unless a concluded attribute has that
    value.
    """
    program = compiled_kb(result).program
    named: list[tuple[str, str | None]] = [
        (ModelVariable.of(model, variable).name, value.strip('"') or None)
        for model in program.models.values()
        if (variable := model.variables.get(fold(name))) and variable.is_readable
    ]
    if not named and not any(
        each.concluded and fold(bare) in each.values for each in program.attributes.values()
    ):
        goals = [
            each for each in program.goals if isinstance(each, ModelVariable) and not program.network_nodes
        ]
        named = [(each.name, bare) for each in goals if fold(bare) in map(fold, each.variable.states)]
    return [(key, state) for each, state in named for key in result.keys_of(each)]


def facts_named(result: Result, argument: str) -> list[tuple[str, str | None]]:
    """Returns the (key, value) pairs that an argument names.

    It may be like `fault`, `fault flooded`, `fault is flooded`, `flooded` or `not flag`.
    """
    name, value = split_key(argument)
    attributes, predicates = compiled_kb(result).program.attributes, compiled_kb(result).program.predicates
    if predicate := predicates.get(fold(argument)):
        return [(unparse(Atom(predicate, predicate.parameters)), None)]
    if "(" in name and predicates:
        return [(name, value) if fold(value) in ("yes", "no") else (argument, None)]
    if name.lower() == "not" and value:
        name, value = value, "no"
    if fold(name) not in attributes and "." not in name:
        bare = argument.strip('"')
        if estimated := _estimates_named(result, name, value, bare):
            return estimated
        owners = [each for each in attributes.values() if fold(bare) in each.values]
        if owners := [each for each in owners if each.concluded] or owners:
            return [(key, bare) for owner in owners for key in _keys(result, owner.name)]
    return [(key, value.strip('"') or None) for key in _keys(result, name)]
