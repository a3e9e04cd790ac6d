"""What the engine knows of a model.

A belief holds a block of cases, and the case is the last axis of its arrays.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array, Distribution


@dataclass(frozen=True)
class Variable:
    name: str
    states: tuple[str, ...] = ()
    """With none it is a number, or a text."""
    is_text: bool = False
    over_time: bool = False
    is_input: bool = True
    """Whether `given all` takes it."""
    takes_evidence: bool = True
    is_readable: bool = True
    """Whether it has a marginal."""


class At(NamedTuple):
    """A step over time: counted from 1 and seen in hindsight, or so many after each case's last."""

    step: int
    is_ahead: bool = False


Key = tuple[str, At | None]
"""A variable, at a step if it is over time."""


def step_number(at: At | None, length: int) -> int:
    """Counted from 1, in a case with so many steps."""
    return max(1, length if at is None else at.step + length * at.is_ahead)


class Layout:
    """Puts the states of all the variables that have some, and are not over time, end to end."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.spans: dict[str, slice] = {}
        self.height = 0
        for variable in variables:
            if variable.states and not variable.over_time:
                self.spans[variable.name] = slice(self.height, self.height + len(variable.states))
                self.height += len(variable.states)


class NamedRows(Mapping[str, Array]):
    """The rows of one array by name, which a model that wants them all need not put together again."""

    __slots__ = ("array", "places")

    def __init__(self, places: dict[str, int], array: Array) -> None:
        self.places, self.array = places, array

    def __getitem__(self, name: str) -> Array:
        row: Array = self.array[self.places[name]]
        return row

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


@dataclass(slots=True)
class Evidence:
    """What is observed in a block of cases. A variable that is left out has no evidence."""

    cases: int
    layout: Layout
    likelihoods: Array | None = None
    """`[state, case]`, in the layout. All ones say nothing, and a single one among zeros is hard evidence."""
    numbers: Mapping[str, Array] = field(default_factory=dict)
    """`[case]`, with NaN where it is missing."""
    texts: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    strengths: Mapping[str, Array] = field(default_factory=dict)
    """For a number or a text that is not certain, the power to raise its likelihood to: `[case]`."""
    series: Mapping[str, Array] = field(default_factory=dict)
    """`[step, case]`, all of one length: numbers or places among the states, with NaN for a gap."""
    lengths: NDArray[np.intp] | None = None
    """How many of those steps each case has, if not all of them. The rest are NaN."""

    def stacked(self, names: list[str]) -> Array:
        """`[name, case]` for some numbers. It is not to be written to."""
        if type(self.numbers) is NamedRows and list(self.numbers.places) == names:
            return self.numbers.array
        missing = np.full(self.cases, np.nan)
        return np.array([self.numbers.get(name, missing) for name in names])

    def likelihood(self, name: str) -> Array:
        """`[state, case]` for one variable."""
        span = self.layout.spans[name]
        return (
            np.ones((span.stop - span.start, self.cases))
            if self.likelihoods is None
            else self.likelihoods[span]
        )


class Belief(Protocol):
    """It never changes, so threads can share it. It may put off its work until it is read.

    A case with impossible evidence has a `log_evidence` of -inf, and marginals that mean nothing but are not
    NaN.
    """

    @property
    def log_evidence(self) -> Array:
        """`[case]`: the logarithm of the probability, or the density, of all that it has observed."""

    def observe(self, evidence: Evidence) -> Belief:
        """With this evidence as well. Likelihoods multiply, and series go on from each case's last step."""

    def marginal(self, name: str, at: At | None = None) -> Distribution:
        """Over time and with no `at`, it is about the last step, or the first if there has been none."""


class Model(Protocol):
    @property
    def variables(self) -> Mapping[str, Variable]: ...

    def prior(self, cases: int) -> Belief: ...


# Some of the abilities that a belief may also have. docs/plug-ins.md lists them all.


class HasMarginals(Protocol):
    def marginals(self) -> Array:
        """The probability of every state in the layout, as `[state, case]`."""


class HasJoint(Protocol):
    def joint(self, wanted: Sequence[Key]) -> Array | tuple[Array, Array]:
        """For variables with states, `[state, state, …, case]`.

        For normal ones, `[i, case]` and `[i, j, case]`.
        """


class HasExplanation(Protocol):
    def explanation(self) -> tuple[Mapping[str, NDArray[np.intp]], Array]:
        """The likeliest states of all the variables together, and the log of their probability: `[case]`."""
