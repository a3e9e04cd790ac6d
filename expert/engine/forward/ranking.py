"""Orders an attribute's values and chooses the best: for one case as findings, and for many as arrays.

The more certain value comes first, and of two that are equally certain, the more specific and then the first
declared. The best is the first that holds, except that in a hierarchy a node gives way to an established one
below it. Rules read the best number, date or text through `operators/best_value`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import Attribute
from expert.engine.forward.state import State
from expert.operators.base import Array
from expert.values import Value

_ROUNDER = 1.5 * 2**52  # Adding and then subtracting it rounds a float, or an array, to whole numbers.


class Finding(NamedTuple):
    """A value of an attribute, with its certainty.

    >>> expert.load("car").run({"symptom": "cranks", "gauge": "empty"}).values("fault")
    [Finding(value='out_of_fuel', cf=0.95)]
    """

    value: Any
    cf: float


new_finding = partial(tuple.__new__, Finding)  # Twice as fast as calling the class.


def tie_order(attribute: Attribute) -> list[str]:
    """Returns the order of equally certain listed values: as declared, but the more specific first."""
    values = list(attribute.values.values())
    return sorted(values, key=lambda value: -len(attribute.ancestors(value))) if attribute.parents else values


def _rank(certainty: Any) -> Any:
    """Returns a key that is higher for the more certain, and ignores rounding noise. Only 1 ties with 1."""
    return certainty * 1e9 + _ROUNDER - _ROUNDER + (certainty == 1)


def _refinements(
    plan: Plan, hierarchy: Attribute, certainties: Iterable[tuple[str, Any]]
) -> Iterator[tuple[str, Any]]:
    """Yields each ancestor of each node, with whether that node is established and so takes its place."""
    cutoff = plan.program.establish_cutoff(hierarchy)
    for node, certainty in certainties:
        is_established = certainty > cutoff
        for ancestor in hierarchy.ancestors(node):
            yield ancestor, is_established


def rank_findings(attribute: Attribute, values: Sequence[Value], certainties: list[float]) -> list[Finding]:
    """Sorts the values with evidence, which come in `tie_order`. A certain value leaves out its rivals."""
    if 1.0 in certainties and None in attribute.slots:
        return [Finding(values[certainties.index(1.0)], 1.0)]
    ranked = [*map(new_finding, zip(compress(values, certainties), filter(None, certainties)))]  # noqa: B905
    if len(ranked) > 1:
        ranked.sort(key=lambda finding: -_rank(finding.cf))
    return ranked


def best_finding(state: State, attribute: Attribute, ranked: list[Finding]) -> Finding | None:
    """Returns the best of the ranked findings, or None if none holds."""
    if attribute.parents:
        refined = {node for node, is_refined in _refinements(state.plan, attribute, ranked) if is_refined}
        ranked = [each for each in ranked if each.value not in refined]
    if not attribute.values and len(ranked) > 1 and _rank(ranked[0].cf) == _rank(ranked[1].cf):
        return None  # Two texts tie, and nothing declared says which comes first.
    return ranked[0] if ranked and ranked[0].cf > state.plan.program.cutoff else None


def rank_keys(plan: Plan, attribute: Attribute, certainties: Array) -> Array:
    """Ranks `[value in tie_order, case]`: higher for the better, and -1 for what cannot be the best."""
    keys = np.where(certainties > plan.program.cutoff, _rank(certainties), -1.0)
    if attribute.parents:
        rows = {node: row for row, node in enumerate(tie_order(attribute))}
        for node, is_refined in _refinements(plan, attribute, zip(rows, certainties, strict=True)):
            keys[rows[node], is_refined] = -1.0
    return keys
