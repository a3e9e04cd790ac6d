"""What a kind of model is given to build one from, and how it refuses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from expert.beliefs.interface import Model, Variable
from expert.errors import ExpertError
from expert.io.formats.whole_sheet import SheetFile as SheetFile


class Form(NamedTuple):
    """`noisy_or(flu: 0.8, leak: 0.01)`."""

    name: str
    arguments: list[Literal] | dict[str, Literal]


class Grid(NamedTuple):
    """Rows between bars. Each has as many cells as there are headings, without any quotes around them."""

    headings: list[str]
    rows: list[list[str]]


Literal: TypeAlias = "float | str | list[Literal] | dict[str, Literal] | Form | Grid"
"""A name and a quoted text are both `str`. `[a, b]` is a list, and `[a: 1, b: 2]` a dict."""


class ModelError(ExpertError):
    """A fault in a model. It is shown at the option that it names, and there at a list's or grid's row."""

    def __init__(
        self, message: str, suggestion: str = "", option: str | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.suggestion, self.option, self.row = message, suggestion, option, row


@dataclass(frozen=True)
class Specification:
    options: Mapping[str, Literal] = field(default_factory=dict)
    """In the order and the letter case in which they are written. `until` is not among them."""
    file: SheetFile | None = None
    declared: Callable[[str], Variable | None] = lambda name: None
    """The type of the attribute that is given for a variable, if the author has declared one."""


Kind = Callable[[Specification], Model]
"""Raises `ModelError`, or `LoadError` for a fault at a line of its file."""
