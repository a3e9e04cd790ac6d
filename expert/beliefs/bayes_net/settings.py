"""Reads a network's settings, and tells them from the options that are nodes."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from expert.beliefs.bayes_net.supported import METHODS
from expert.beliefs.options import known_options, names
from expert.beliefs.specification import Form, Grid, Literal, ModelError, Specification
from expert.util.text import closest, fold, listing, suggesting

_RANGES = {"memory": (0, 10**9), "samples": (100, 10**8), "seed": (0, 10**15)}


class Settings(NamedTuple):
    memory: float = 1500
    """In megabytes."""
    samples: int = 20_000
    seed: int = 0
    method: str = "auto"
    intervene: tuple[str, ...] = ()


def split_options(specification: Specification) -> tuple[Settings, dict[str, Literal]]:
    """Returns the settings, and the options that are nodes."""
    if specification.file:
        known_options(specification, Settings._fields)
    settings = {
        name: value
        for name, value in specification.options.items()
        if fold(name) in Settings._fields
        and (specification.file or not _is_node(fold(name), value, specification))
    }
    nodes = {name: value for name, value in specification.options.items() if name not in settings}
    return changed(Settings(), settings), nodes


def changed(settings: Settings, options: Mapping[str, Any]) -> Settings:
    return settings._replace(**{fold(name): _read(name, options) for name in options})


def _read(name: str, options: Mapping[str, Any]) -> Any:
    key, value = fold(name), options[name]
    if key == "intervene":
        return names({name: [value] if isinstance(value, str) else value}, name)
    if key == "method":
        if (method := fold(str(value)).replace(" ", "_").replace("-", "_")) in METHODS:
            return method
        near = closest(method, METHODS)
        hint = suggesting(near, f"Use {listing(METHODS)}.")
        raise ModelError(
            f"there is no method {value}" if isinstance(value, str) else "method is a name", hint, name
        )
    least, most = _RANGES[key]
    if not isinstance(value, Real) or not least <= float(value) <= most or (key != "memory" and value % 1):
        wanted = "a number of megabytes" if key == "memory" else "a whole number"
        hint = f"Write, say: {key} = {Settings._field_defaults[key]}"
        raise ModelError(f"{key} is {wanted} from {least:,} to {most:,}", hint, name)
    return float(value) if key == "memory" else int(float(value))


def _is_node(key: str, value: Literal, specification: Specification) -> bool:
    if not isinstance(value, float):
        return isinstance(value, dict | Grid | Form)
    if key not in _RANGES or (key != "memory" and 0 < value < 1):
        return True
    return 0 <= value <= 1 and any(key in _mentions(other) for other in specification.options.values())


def _mentions(value: Literal) -> list[str]:
    if isinstance(value, Form) and isinstance(value.arguments, dict):
        return list(map(fold, value.arguments))
    return list(map(fold, value.headings[:-1])) if isinstance(value, Grid) else []
