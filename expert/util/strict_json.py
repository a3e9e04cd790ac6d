"""Reads cases from JSON text, refusing what Python's reader would quietly let through."""

import json
import re
from typing import Any, NamedTuple, NoReturn

from expert.errors import AnswerError, ExpertError
from expert.util.gc_pause import gc_paused

MAX_DEPTH = 64
EXAMPLE = 'A case is a JSON object, like {"smell": true, "gauge": "low"}.'

_MOST_DIGITS = 400
_LARGE = 100_000
_STRAY_BYTE = re.compile("[\udc80-\udcff]")

Case = dict[str, Any]


class JsonError(ExpertError):
    """An error in the JSON text as a whole, and not in one answer. `at` is its offset in the text."""

    def __init__(self, problem: str, at: int = 0) -> None:
        super().__init__(problem)
        self.at = at


class _BadValue(NamedTuple):
    """Stands in for a bad value until its key is known."""

    problem: str


def read_case(source: str | bytes) -> Case:
    """Returns the case in a JSON text. Raises `JsonError`, or `AnswerError` for one key."""
    return _as_case(*_parse(source))


def read_cases(source: str | bytes) -> list[Case | ExpertError]:
    """Returns each case of a JSON list, or the error in it."""
    data, is_sound = _parse(source)
    if type(data) is not list:
        raise JsonError("this is not a list of cases")
    cases: list[Case | ExpertError] = []
    for each in data:
        try:
            cases.append(_as_case(each, is_sound))
        except ExpertError as error:
            cases.append(error.with_traceback(None))
    return cases


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Returns the pairs as a dict. Raises `AnswerError` for a key with two different values."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if mapping[key] != value:
                raise AnswerError(key, "this has two different answers. Keep one of them.")
    return mapping


def _marking_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    try:
        return without_repeats(pairs)
    except AnswerError as error:
        return {error.key: _BadValue(error.problem)}


def _refuse(_: str) -> NoReturn:
    raise ValueError


# _STRICT is quick, and gives up at any error. _MARKING then parses again, to find the key at fault.
_STRICT = json.JSONDecoder(object_pairs_hook=without_repeats, parse_constant=_refuse)
_MARKING = json.JSONDecoder(
    object_pairs_hook=_marking_repeats,
    parse_constant=lambda word: _BadValue(f"{word} is not JSON. Give a number, or null for unknown."),
    parse_int=lambda text: int(text) if len(text) < _MOST_DIGITS else _BadValue("this number is too large."),
)


def _parse(source: str | bytes) -> tuple[Any, bool]:
    """Returns the data, and whether it is known to be free of bad values."""
    if len(source) < _LARGE:
        return _decode(source)
    with gc_paused():
        return _decode(source)


def _decode(source: str | bytes) -> tuple[Any, bool]:
    try:
        try:
            text = source if isinstance(source, str) else source.decode()
            data, is_sound = _STRICT.decode(text), True
        except (ValueError, AnswerError):
            text = source if isinstance(source, str) else source.decode(errors="surrogateescape")
            data, is_sound = _MARKING.decode(text.removeprefix("\ufeff")), False
    except json.JSONDecodeError as error:
        is_encoding = _STRAY_BYTE.match(error.doc, error.pos) or "\0" in error.doc[:4]
        problem = "this is not UTF-8 text" if is_encoding else f"this is not valid JSON: {error.msg}"
        raise JsonError(problem.removesuffix(" at"), error.pos) from None
    except RecursionError:
        raise _too_deep() from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        _require_shallow(data)
    return data, is_sound


def _too_deep() -> JsonError:
    return JsonError(f"this JSON is nested too deeply. The limit is {MAX_DEPTH} levels")


def _require_shallow(data: Any) -> None:
    level: list[Any] = [[data]]
    for _ in range(MAX_DEPTH + 1):
        inner = (each for outer in level for each in (outer.values() if type(outer) is dict else outer))
        if not (level := [each for each in inner if type(each) in (dict, list)]):
            return
    raise _too_deep()


def _as_case(data: Any, is_sound: bool) -> Case:
    if type(data) is not dict:
        raise JsonError("this is not a case")
    if not is_sound:
        _raise_bad_value(data)
    return data


def _raise_bad_value(answers: Case, within: str = "") -> None:
    for name, answer in answers.items():
        for part in (name, answer):
            _check_part(part, (within + name)[:200])


def _check_part(data: Any, key: str) -> None:
    if type(data) is _BadValue or (type(data) is str and _STRAY_BYTE.search(data)):
        problem = data.problem if type(data) is _BadValue else "this is not UTF-8 text."
        raise AnswerError(_STRAY_BYTE.sub("\ufffd", key), problem)
    if type(data) is dict:
        for each in (*data, *data.values()):
            _check_part(each, key)
    elif type(data) is list:
        for number, each in enumerate(data, 1):
            if type(each) is dict:
                _raise_bad_value(each, f"{key}[{number}].")
            else:
                _check_part(each, key)
