"""Matches the headings of a table to keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby

from expert.compiler.program import Attribute, Context, Program
from expert.engine.keys import Key, Path, example_key, read_key
from expert.errors import AnswerError
from expert.text import closest, fold


@dataclass
class Headings:
    keys: dict[str, Key] = field(default_factory=dict)
    """The columns that hold answers."""
    carried: list[str] = field(default_factory=list)
    """The columns that are only passed through."""
    refused: list[str] = field(default_factory=list)
    """Those of them that are named after an attribute that takes no answers."""

    def lists(self) -> dict[tuple[Path, Context], int]:
        """The lists of instances that the headings name, each with the highest number in it."""
        lengths: dict[tuple[Path, Context], int] = {}
        for key in self.keys.values():
            for depth, (context, number) in enumerate(key.path):
                lengths[key.path[:depth], context] = max(number, lengths.get((key.path[:depth], context), 0))
        return lengths

    def paths(self, context: Context) -> list[Path]:
        """The instances of the context that the headings provide for."""
        if not context.parent:
            return [()]
        lengths = self.lists()
        return [
            (*above, (context, number + 1))
            for above in self.paths(context.parent)
            for number in range(lengths.get((above, context), 0))
        ]


def as_name(heading: str) -> str:
    """Each run of characters that a name cannot hold becomes `_`, or is dropped at either end."""
    runs = groupby(heading, key=lambda letter: f"a{letter}".isidentifier())
    return "_".join("".join(letters) for fits, letters in runs if fits)


def _key_for(program: Program, heading: str) -> Key | None:
    root = program.contexts[0]
    if isinstance(root.members.get(fold(heading.partition("[")[0].strip())), Context) and "]" in heading:
        instance, _, name = heading.rpartition("]")
        return read_key(program, f"{instance}].{as_name(name)}" if name.strip() else heading)
    name = fold(as_name(heading))
    if member := root.members.get(name):
        return Key((), member)
    if attribute := program.attributes.get(name):
        raise AnswerError(
            heading, f"this belongs to each {attribute.context.name}. Head it like {example_key(attribute)}."
        )
    return None


def match_headings(program: Program, columns: Mapping[str, str]) -> Headings:
    """`columns` gives each column's name and its heading, which differ where a file repeats a heading."""
    headings = Headings()
    taken: dict[Key, str] = {}
    for name, heading in columns.items():
        key = _key_for(program, heading)
        if key is None or (key.attribute and not key.attribute.accepts_answers):
            headings.carried.append(name)
            headings.refused += [name] if key else []
        elif taken.setdefault(key, name) is not name:
            raise AnswerError(
                str(key), f"two columns give this: {columns[taken[key]]!r} and {heading!r}. Keep one of them."
            )
        else:
            headings.keys[name] = key

    present = {key.subject for key in taken}
    members = program.contexts[0].members.values()
    missing = [
        each.name
        for each in members
        if isinstance(each, Attribute) and each.accepts_answers and each not in present
    ]
    for name in headings.carried:
        word = fold(as_name(columns[name]))
        jumbled = next(
            (each for each in missing if len(each) == len(word) and sorted(fold(each)) == sorted(word)), None
        )
        if name not in headings.refused and (near := closest(word, missing, 0.8) or jumbled):
            raise AnswerError(
                name, f"there is no such input. Did you mean {near}? If not, rename this column."
            )
    return headings
