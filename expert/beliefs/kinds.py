"""Finds a kind of model by its name."""

from collections.abc import Mapping
from importlib import import_module

from expert.beliefs.specification import Kind
from expert.util.text import fold

BUILT_IN = ("bayes_net", "hmm", "kalman", "markov", "naive_bayes", "rate")
_GROUP = "expert.models"


def find_kind(name: str, host: Mapping[str, Kind]) -> Kind | None:
    """Returns the kind of this name: from the caller's `host` kinds, else built in, else installed."""
    key = fold(name)
    if own := next((kind for known, kind in host.items() if fold(known) == key), None):
        return _guarded(own)
    if key in BUILT_IN:
        return import_module(f"expert.beliefs.{key}").build  # type: ignore[no-any-return]
    from importlib.metadata import entry_points  # It is slow to import.

    return next(
        (_guarded(point.load()) for point in entry_points(group=_GROUP) if fold(point.name) == key), None
    )


def _guarded(kind: Kind) -> Kind:
    from expert.beliefs.nan_guard import NanGuard

    return lambda specification: NanGuard(kind(specification))


def kind_names(host: Mapping[str, Kind]) -> list[str]:
    from importlib.metadata import entry_points

    return [*BUILT_IN, *host, *entry_points(group=_GROUP).names]
