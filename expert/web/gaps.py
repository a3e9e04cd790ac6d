"""Refuses a small request whose instance numbers would create a huge number of instances."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from expert.compiler.program.declarations import Context, Program
from expert.engine.cases.keys import MOST_SKIPPED, Path, count_skipped, format_path, read_key
from expert.errors import AnswerError


def refuse_gaps(program: Program, answers: Mapping[str, Any]) -> None:
    """Raises `AnswerError` if the keys skip too many instances, as `room[1000000].size` would."""
    if (
        len(program.contexts) > 1
        and count_skipped(paths := list(_named(program, answers, ()))) > MOST_SKIPPED
    ):
        raise AnswerError(
            format_path(max(paths, key=lambda path: sum(number for _, number in path))),
            f"the keys skip more than {MOST_SKIPPED} instances. Number them from 1, with no gaps.",
        )


def _named(program: Program, answers: Mapping[str, Any], within: Path) -> Iterator[Path]:
    """Yields the path of each instance that the answers name. Bad keys are left for the case's reader."""
    for instance in dict.fromkeys(text[: text.rfind("]") + 1] for text in answers if "]" in text):
        with suppress(AnswerError):
            yield read_key(program, instance, within).path
    for text, raw in answers.items():
        if isinstance(raw, list) and raw and isinstance(raw[0], dict):
            with suppress(AnswerError):
                path, context = read_key(program, text, within)
                for number, item in enumerate(raw, 1):
                    if isinstance(context, Context) and isinstance(item, dict):
                        yield (own := (*path, (context, number)))
                        yield from _named(program, item, own)
