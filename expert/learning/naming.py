"""Gives each column a name that a knowledge base can use."""

from collections.abc import Container, Sequence
from itertools import count

from expert.language.lexer import RESERVED
from expert.util.text import as_name, fold, normal
from expert.values.yes_no import TRUTH_LITERALS

_TAKEN = RESERVED | {*TRUTH_LITERALS, "until"}


def attribute_name(heading: str) -> str:
    """Returns a name for the heading, which is empty if nothing in it can be part of a name."""
    name = as_name(normal(heading))
    return f"{name}_" if fold(name) in _TAKEN else name if not name or name.isidentifier() else f"_{name}"


def unused(name: str, taken: Container[str]) -> str:
    """Returns the name, numbered if it is among `taken`, which are in lower case."""
    numbered = (f"{name}_{number}" for number in count(2))
    return name if fold(name) not in taken else next(each for each in numbered if fold(each) not in taken)


def attribute_names(headings: Sequence[str], target: int | None) -> list[str]:
    """Returns a distinct name for each heading.

    In a clash, the target keeps the plain name, or else a heading that needed no change.
    """
    wanted = [attribute_name(each) or f"column_{number}" for number, each in enumerate(headings, 1)]
    names, taken, claimed = list(wanted), set[str](), set(map(fold, wanted))
    claims = [(place != target, wanted[place] != each.strip(), place) for place, each in enumerate(headings)]
    for *_, place in sorted(claims):
        if fold(wanted[place]) in taken:
            names[place] = unused(wanted[place], claimed)
        taken.add(fold(names[place]))
        claimed.add(fold(names[place]))
    return names
