"""The ways in which the rules for a predicate fire for given facts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from expert.compiler import terms
from expert.compiler.program import Context, Derivation, Predicate
from expert.compiler.relational.bodies import Outcome
from expert.compiler.relational.conditions import Name
from expert.compiler.wording import word_argument, word_atom, word_claim
from expert.engine.fact_rows import Row
from expert.engine.keys import Fact
from expert.engine.solver import Bindings, Solver
from expert.errors import FOR_STRANGERS, Contradiction
from expert.operators.codec import Value


class Firing(NamedTuple):
    outcome: Outcome
    bindings: Bindings
    size: float
    """The signed contribution."""


def matched(solver: Solver, outcome: Outcome, values: Sequence[Value | None]) -> dict[Name, Value] | None:
    """The bindings under which the rule concludes these values, of which None is any, if it ever can."""
    bindings: dict[Name, Value] = {}
    for operand, value in zip(solver.lowering.probes.conclusion(outcome)[1], values, strict=True):
        expected = operand.value if isinstance(operand, terms.Constant) else bindings.get(operand, value)
        if value is not None and expected != value:
            return None
        if value is not None and not isinstance(operand, terms.Constant):
            bindings[operand] = value
    return bindings


def fired(
    solver: Solver,
    outcome: Outcome,
    context: Context,
    given: Sequence[Bindings],
    premise: terms.Premise | None = None,
) -> Iterator[Firing]:
    """`premise` is one to use in place of the rule's own."""
    level = solver.lowering.program.level
    for row, certainty in solver.bindings(
        premise or solver.lowering.probes.conclusion(outcome)[0], context, given
    ):
        if certainty <= level:
            continue
        bindings, size = row if len(given) > 1 else {**given[0], **row}, abs(outcome.cf)
        if strength := getattr(outcome, "strength", None):
            value, sure = solver.value(strength, context, bindings)
            size = max(outcome.cf * value, 0) if isinstance(value, int | float) and sure > level else 0
        if size:
            yield Firing(outcome, bindings, certainty * size * (1 if outcome.cf > 0 else -1))


def firings(
    solver: Solver, derivation: Derivation, rows: Sequence[Row], premise: terms.Premise | None = None
) -> dict[Row, list[Firing]]:
    found = defaultdict(list)
    given = [bindings for row in rows if (bindings := matched(solver, derivation, row)) is not None]
    head, root = solver.lowering.probes.conclusion(derivation)[1], solver.lowering.program.contexts[0]
    for firing in fired(solver, derivation, root, given, premise) if given else ():
        row = (each.value if isinstance(each, terms.Constant) else firing.bindings[each] for each in head)
        found[tuple(row)].append(firing)
    return found


def given_certainties(solver: Solver, predicate: Predicate, rows: Sequence[Row]) -> dict[Row, float]:
    """Those of the facts that are given."""
    names = predicate.parameters
    found = solver.read(
        solver.lowering.given[predicate], names, [dict(zip(names, row, strict=True)) for row in rows]
    )
    return {tuple(row.values()): cf for row, cf in solver.decoded(found)}


def overrules(fact: Fact, given: float | None, solver: Solver) -> bool:
    """Whether what has been said of the fact takes the place of its rules."""
    return bool(given and fact.predicate.ask) or solver.is_assumed(fact)


def word_source(solver: Solver, firing: Firing) -> str:
    """The rule, with the values of the variables that its conclusion does not show."""
    outcome, lowering = firing.outcome, solver.lowering
    premise, head = lowering.probes.conclusion(outcome)
    names = [each for each in terms.free(premise) if each not in head and each.name != "_"]
    shown = ", ".join(
        f"{each.name} = {word_argument(firing.bindings[each])}" for each in names if each in firing.bindings
    )
    label = lowering.program.label(outcome.rule)
    # A client could bring about a contradiction with any rule, just to read the facts that it binds.
    return f"{label} (with {shown})" if shown and not FOR_STRANGERS.get() else label


def contradiction(solver: Solver, predicate: Predicate, row: Row) -> Contradiction:
    sides: dict[float, set[str]] = defaultdict(set)
    for cf in given_certainties(solver, predicate, [row]).values():
        sides[cf].add("a given fact")
    for derivation in predicate.derivations:
        first_of_each_size = {each.size: each for each in reversed(firings(solver, derivation, [row])[row])}
        for firing in first_of_each_size.values():
            sides[firing.size].add(word_source(solver, firing))
    atom = word_atom(predicate, row)
    claims = word_claim(sides[1], atom), word_claim(sides[-1], f"not {atom}")
    return Contradiction(f"{claims[0]}, but {claims[1]}, both for certain", atom)
