"""The line under the prompt: the leading conclusions so far."""

from expert.api.result import Result
from expert.engine.compiled import compiled_kb
from expert.engine.error_messages import error_category
from expert.engine.models.estimates import Chance, Estimate
from expert.results.base_result import evaluated_case
from expert.util.text import printable, show_certainty, show_probability
from expert.values.number import show_estimate, show_rounded

_MOST_GOALS = 6
_MOST_VALUES = 3


def toolbar_text(result: Result) -> str:
    level = compiled_kb(result).program.cutoff
    leading = []
    for key, found in result.conclusions.items():
        if found and isinstance(found[0], Estimate):
            held = [show_estimate(*found[0])]
        elif found and isinstance(found[0], Chance):
            held = [
                f"{value} {p:.0%}" if 0.005 < p < 0.995 else f"{value} {show_probability(p)}"
                for value, p in found[:2]
            ]
        else:
            held = [
                f"{show_rounded(value)} {show_certainty(cf)}"
                for value, cf in found[:_MOST_VALUES]
                if cf > level
            ]
        if held:
            leading.append(f"{key}: {', '.join(held)}")
    # In a consultation about several instances, the latest is the one of interest.
    leading = leading[-_MOST_GOALS:][::-1] if any("[" in each for each in leading) else leading[:_MOST_GOALS]
    errors = evaluated_case(result).pending_errors()
    parts = sorted({f"{error_category(each)} is pending" for each in errors})
    if result.approximate:
        parts.append("approximate")
    parts += leading or ["no conclusions yet"]
    return printable(" " + "  |  ".join(parts)).replace("\n", " ")
