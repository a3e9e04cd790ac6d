"""Refuses an append that would put a reading at an earlier step than its model has reached."""

import math
from collections.abc import Iterator

from expert.compiler.program.declarations import Attribute, Program
from expert.engine.cases.instances import Entries
from expert.engine.cases.keys import Key
from expert.engine.cases.series import Series
from expert.errors import AnswerError


def require_latest_step(program: Program, entries: Entries, key: Key, number: float) -> None:
    """Raises `AnswerError` if appending the number lands before the last step of another sensor.

    A gap may always be appended, which is how a series catches up. Controls may run ahead as a plan, and
    may lag by one step, since each leads to the step after its own.
    """
    if math.isnan(number):
        return
    own = entries.get(key)
    step = own.length + 1 if isinstance(own, Series) else 1
    for model in program.models.values():
        links = [link for link in model.links if link.variable.over_time]
        appended = [link.variable for link in links if link.attribute is key.subject]
        sensors = [link.attribute for link in links if link.variable.is_readable]
        if not appended or len(links) < 2:
            continue
        lag = 0 if any(variable.is_readable for variable in appended) else 1
        lengths = {other: length for sensor in sensors for other, length in _lengths(entries, key, sensor)}
        ahead = max(lengths, key=lengths.__getitem__, default=key)
        if (gaps := lengths.get(ahead, 0) - lag - step) > 0:
            raise AnswerError(
                str(key),
                f"this would be step {step:,}, but {ahead} is already at step {lengths[ahead]:,} of model "
                f"{model.name}. Give {key} a gap for each step that it missed ({gaps:,} so far): append "
                "None, or ? at the prompt.",
            )


def _lengths(entries: Entries, key: Key, sensor: Attribute) -> Iterator[tuple[Key, int]]:
    """Yields the sensor's series that go into a model together with the key's, each with its length."""
    depth = len(sensor.context.lineage()) - 1
    if depth <= len(key.path):
        others = [Key(key.path[:depth], sensor)]
    else:
        others = [
            each for each in entries if each.subject is sensor and each.path[: len(key.path)] == key.path
        ]
    for other in others:
        if isinstance(series := entries.get(other), Series):
            yield other, series.length
