"""The settings of the learners, and their limits. Each kind reads those that `KINDS` lists for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from expert.errors import ExpertError
from expert.util.text import closest, listing

KINDS = {
    "naive_bayes": ("smoothing", "bins", "until"),
    "bayes_net": ("structure", "score", "prior", "max_parents", "bins", "until"),
    "tree": ("max_depth",),
    "hmm": ("states", "sequence"),
    "kalman": ("states", "sequence"),
    "markov": ("order", "units", "smoothing", "sequence"),
}
CLASSIFIERS = ("naive_bayes", "bayes_net", "tree")

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Settings:
    """The options of `expert learn`. None leaves the choice to the kind of model."""

    seed: int = 0
    smoothing: float | None = None
    bins: int | None = None
    until: float | None = None
    structure: str | None = None
    """`tan`, `hill_climbing`, or a file whose network has the arrows to use."""
    score: str | None = None
    """`bdeu` or `bic`."""
    prior: float | None = None
    """The equivalent sample size of a Dirichlet prior. With 0 it is maximum likelihood."""
    max_parents: int | None = None
    max_depth: int | None = None
    states: int | None = None
    sequence: str | None = None
    """The column that tells one sequence from the next."""
    order: int | None = None
    units: str | None = None
    """`letters`, `words` or `symbols`."""
    progress: Progress = lambda message: None


_WHOLE = {
    "seed": (0, 2**63 - 1),
    "bins": (2, 1000),
    "max_parents": (0, 10**6),
    "max_depth": (1, 10**6),
    "states": (1, 10**6),
    "order": (0, 10**6),
}
_REAL = {"smoothing": (0, 1e12), "prior": (0, 1e12), "until": (0, 1)}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def whole_number(name: str, value: Any, least: int, most: int = 10**6) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ExpertError(f"{flag(name)} is a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def checked_settings(kind: str, given: Mapping[str, Any]) -> Settings:
    """Returns the settings, if they suit the kind. A kind may have narrower limits of its own."""
    if kind not in KINDS:
        raise ExpertError(f"there is no kind {kind} to learn. Use {listing(list(KINDS))}.")
    values: dict[str, Any] = {}
    for name, value in given.items():
        users = [each for each, names in KINDS.items() if name in (*names, "seed")]
        if not users:
            near = closest(name, [each.name for each in fields(Settings)])
            hint = f" Did you mean {near}?" if near else ""
            raise ExpertError(f"there is no setting {name}.{hint}")
        if value is None:
            continue
        if kind not in users:
            raise ExpertError(f"{flag(name)} is not a setting of {kind}. It is for --kind {listing(users)}.")
        if name in _WHOLE:
            values[name] = whole_number(name, value, *_WHOLE[name])
        elif name in _REAL:
            least, most = _REAL[name]
            if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
                raise ExpertError(f"{flag(name)} is a number from {least} to {most:g}, not {value!r}.")
            values[name] = float(value)
        else:
            values[name] = str(value)
    return Settings(**values)
