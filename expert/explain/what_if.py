"""`whatif`: how the conclusions of two cases differ."""

from collections.abc import Mapping

from expert.engine.readout import Finding
from expert.explain.scope import note
from expert.explanation import Explanation
from expert.operators.codec import Value
from expert.text import show_certainty, show_value

Conclusions = Mapping[str, list[Finding]]


def what_changes(
    conclusions: tuple[Conclusions, Conclusions], advice: tuple[list[str], list[str]], pending: list[str]
) -> Explanation:
    """Each pair is what is so now, then what would be."""
    now, then = conclusions
    lines = []
    for key in dict.fromkeys([*then, *now]):
        before, after = dict(now.get(key, [])), dict(then.get(key, []))
        if key not in then:
            lines.append(Explanation("fact", key, None, "its instance would be gone", key=key))
            continue
        if before != after and _is_single(before) and _is_single(after):
            lines.append(Explanation("fact", key, None, f"{_single(before)} → {_single(after)}", key=key))
            continue
        for value in dict.fromkeys([*after, *before]):
            old, new = before.get(value, 0.0), after.get(value, 0.0)
            if abs(old - new) > 1e-9:
                detail = f"cf {show_certainty(old)} → {show_certainty(new)}"
                lines.append(Explanation("fact", f"{key} is {show_value(value)}", None, detail, key=key))
    lines += [note(f'new advice: "{text}"') for text in advice[1] if text not in advice[0]]
    lines += [note(f'no longer advised: "{text}"') for text in advice[0] if text not in advice[1]]
    lines += [note(f"pending: {text}") for text in pending]
    return Explanation("summary", "", children=lines or [note("no conclusion would change")])


def _is_single(found: Mapping[Value, float]) -> bool:
    """Whether it is nothing, one certain value, or one side of a `yes/no`."""
    return len(found) <= 1 and all(isinstance(value, bool) or cf == 1 for value, cf in found.items())


def _single(found: Mapping[Value, float]) -> str:
    for value, cf in found.items():
        return show_value(value) + ("" if cf == 1 else f" (cf {show_certainty(cf)})")
    return "unknown"
