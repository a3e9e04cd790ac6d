"""Reads the file of `--python`, which stands in for a host program."""

import runpy
import sys
import traceback
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from expert.errors import ExpertError


def supplied_by(name: str) -> dict[str, Any]:
    """Returns the file's `functions` and `kinds`, in a form that can be pickled even if they are lambdas."""
    path = str(Path(name).absolute())
    if not Path(path).is_file():
        raise ExpertError(f"there is no Python file {name}")
    try:
        registries = _registries_in(path)
    except Exception as error:
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == path]
        place = f"{name}:{lines[-1]}" if lines else name
        raise ExpertError(f"{place}: {type(error).__name__}: {error}") from None
    if not registries or not all(
        isinstance(x, Mapping) and all(map(callable, x.values())) for x in registries.values()
    ):
        example = 'functions = {"vowels": count_vowels}'
        raise ExpertError(f"{name} needs a dict called functions or kinds, as in: {example}")
    return {
        registry: {key: partial(_call, path, registry, key) for key in keys}
        for registry, keys in registries.items()
    }


@cache
def _registries_in(path: str) -> dict[str, Any]:
    sys.path.append(str(Path(path).parent))  # So that it can import its neighbours.
    return {name: value for name, value in runpy.run_path(path).items() if name in ("functions", "kinds")}


def _call(path: str, registry: str, key: str, *arguments: Any) -> Any:
    return _registries_in(path)[registry][key](*arguments)
