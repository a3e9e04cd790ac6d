"""Checks and joins what a file says of its variables and CPTs, whatever its format."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from expert.beliefs.bayes_net.network import MOST_ENTRIES, MOST_PARENTS, Node, find_cycle, invalid_row
from expert.beliefs.distributions import Array, normalised
from expert.beliefs.options import repeated
from expert.errors import LoadError
from expert.util.text import closest, fold, suggesting

_ANY_CASE = "Rename one. Names are matched in any letter case."


class Token(NamedTuple):
    text: str
    place: int
    """Where it stands, in whatever terms the format's `error` takes."""


class NetworkBuilder:
    """Collects a file's nodes. Call `declare` for every variable, and then `define` for each."""

    def __init__(self, error: Callable[[int, str, str], LoadError]) -> None:
        self._error = error
        self.states: dict[str, tuple[str, ...]] = {}
        self._declared: dict[str, Token] = {}
        self._defined: dict[str, tuple[Node, int]] = {}
        self._entries_left = MOST_ENTRIES

    def declare(self, name: Token, states: Sequence[str]) -> None:
        if fold(name.text) in self._declared:
            raise self._error(name.place, f"there are two variables called {name.text}", _ANY_CASE)
        if not name.text or not all(states):
            raise self._error(name.place, "this variable, or one of its states, has no name", "Name it.")
        if not states:
            raise self._error(name.place, f"{name.text} has no states", "List them.")
        if twice := repeated(states):
            raise self._error(name.place, f"{name.text} has the state {twice} twice", _ANY_CASE)
        self._declared[fold(name.text)] = name
        self.states[name.text] = tuple(states)

    def shape(self, child: Token, parents: Sequence[Token]) -> list[int]:
        """Checks a family, and returns the shape of its CPT, with the child's states last."""
        family = [*parents, child]
        for name, place in family:
            if name not in self.states:
                near = closest(name, self.states)
                hint = suggesting(near, "Declare it.")
                raise self._error(place, f"there is no variable {name}", hint)
        if twice := repeated(word.text for word in family):
            raise self._error(child.place, f"this table names {twice} twice", "Remove one.")
        if child.text in self._defined:
            raise self._error(child.place, f"{child.text} has two tables", "Remove one.")
        shape = [len(self.states[word.text]) for word in family]
        if len(parents) > MOST_PARENTS or math.prod(shape) > self._entries_left:
            hint = f"A node has up to {MOST_PARENTS} parents, and a network {MOST_ENTRIES:,} probabilities."
            raise self._error(child.place, f"the table of {child.text} is too large", hint)
        return shape

    def require_count(self, count: int, numbers: Sequence[float], place: int) -> None:
        if len(numbers) != count:
            hint = "Check for one that is missing or extra, and for decimal commas."
            raise self._error(place, f"this needs {count} probabilities, and has {len(numbers)}", hint)

    def distributions(self, rows: Array, place_of_row: Callable[[int], int]) -> Array:
        if error := invalid_row(rows):
            raise self._error(place_of_row(error[0]), error[1], "Correct the numbers.")
        return normalised(rows)

    def define(self, child: Token, parents: Sequence[Token], rows: Array) -> None:
        """Sets a CPT. Its rows go through the parents' states, with the last parent changing fastest."""
        names = tuple(parent.text for parent in parents)
        cpt = np.reshape(rows, [len(self.states[name]) for name in (*names, child.text)])
        self._entries_left -= cpt.size
        self._defined[child.text] = Node(child.text, names, self.states[child.text], cpt), child.place

    def nodes(self) -> list[Node]:
        if not self.states:
            raise self._error(0, "this file declares no variables", "Check that its suffix fits its format.")
        for name, place in self._declared.values():
            if name not in self._defined:
                raise self._error(place, f"{name} has no probabilities", "Add its table.")
        nodes = [self._defined[name][0] for name in self.states]
        if found := find_cycle({node.name: node.parents for node in nodes}):
            raise self._error(self._defined[found[0]][1], found[1], "Remove an arrow.")
        return nodes
