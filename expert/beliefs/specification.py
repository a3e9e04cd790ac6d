"""What a kind of model is given to build a model from, and the error that it raises."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from expert.beliefs.interface import Model, Variable
from expert.errors import ExpertError
from expert.io.formats.whole_sheet import SheetFile as SheetFile


class Form(NamedTuple):
    """An option that is written as a call, such as `noisy_or(flu: 0.8, leak: 0.01)`."""

    name: str
    arguments: list[Literal] | dict[str, Literal]


class Grid(NamedTuple):
    """An option that is written as rows between bars. Each row has an unquoted cell for each heading."""

    headings: list[str]
    rows: list[list[str]]


Literal: TypeAlias = "float | str | list[Literal] | dict[str, Literal] | Form | Grid"
"""A name and a quoted text are both `str`. `[a, b]` is a list, and `[a: 1, b: 2]` a dict."""


class ModelError(ExpertError):
    """An error in a model's options. It is reported at `option`, and at its `row` if one is given.

    >>> ModelError("an sd is more than 0", "Correct it.", option="sd", row=1).option
    'sd'
    """

    def __init__(
        self, message: str, suggestion: str = "", option: str | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.suggestion, self.option, self.row = message, suggestion, option, row


@dataclass(frozen=True)
class Specification:
    """A `model` statement as its kind sees it.

    >>> Specification({"suspects": ["cook", "butler"]}).options["suspects"]
    ['cook', 'butler']
    """

    options: Mapping[str, Literal] = field(default_factory=dict)
    """The options by name, in the order and letter case in which they are written, without `until`."""
    file: SheetFile | None = None
    declared: Callable[[str], Variable | None] = lambda name: None
    """Returns, for a variable's name, the type of the declared attribute that feeds it, or None."""


Kind = Callable[[Specification], Model]
"""Builds a model. It raises `ModelError`, or `LoadError` for an error at a line of its file."""
