"""Finds the bindings with which rules fire, to explain a fact or to describe a contradiction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from expert.compiler.analysis.conditions import Name
from expert.compiler.analysis.rule_bodies import Consequent
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context, Derivation, Predicate
from expert.compiler.program.unparse import describe_claim, unparse_argument, unparse_atom
from expert.datalog.digits import is_short
from expert.engine.cases.fact_rows import Row
from expert.engine.cases.keys import Fact
from expert.engine.predicates.query_engine import Bindings, QueryEngine
from expert.errors import REDACT_ERRORS, Contradiction
from expert.values import Value


class Firing(NamedTuple):
    """One binding with which a rule fires."""

    consequent: Consequent
    bindings: Bindings
    size: float
    """The signed contribution."""


def match_head(
    query_engine: QueryEngine,
    consequent: Consequent,
    values: Sequence[Value | None],
    binds_exact: bool = True,
) -> dict[Name, Value] | None:
    """Unifies a rule's head with some values, of which None is any. Returns the bindings, or None.

    An exact variable may have more digits than the value. It is left unbound unless that is short.
    """
    bindings: dict[Name, Value] = {}
    _, head = query_engine.lowering.query_terms.conclusion(consequent)
    for operand, value in zip(head, values, strict=True):
        expected = operand.value if isinstance(operand, terms.Constant) else bindings.get(operand, value)
        if value is not None and expected != value:
            return None
        if value is not None and not isinstance(operand, terms.Constant):
            bindings[operand] = value
    return {
        name: value
        for name, value in bindings.items()
        if not getattr(name, "is_exact", False) or (binds_exact and is_short(value))
    }


def rule_firings(
    query_engine: QueryEngine,
    consequent: Consequent,
    context: Context,
    given: Sequence[Bindings],
    premise: terms.Premise | None = None,
) -> Iterator[Firing]:
    """Yields the rule's firings that agree with `given`. `premise` is to use in place of its own."""
    cutoff = query_engine.lowering.program.cutoff
    premise = premise or query_engine.lowering.query_terms.conclusion(consequent)[0]
    for row, certainty in query_engine.bindings(premise, context, given):
        if certainty <= cutoff:
            continue
        bindings, size = row if len(given) > 1 else {**given[0], **row}, abs(consequent.cf)
        if strength := getattr(consequent, "strength", None):
            value, sure = query_engine.value(strength, context, bindings)
            size = max(consequent.cf * value, 0) if isinstance(value, int | float) and sure > cutoff else 0
        if size:
            yield Firing(consequent, bindings, certainty * size * (1 if consequent.cf > 0 else -1))


def firings_by_row(
    query_engine: QueryEngine,
    derivation: Derivation,
    rows: Sequence[Row],
    premise: terms.Premise | None = None,
) -> dict[Row, list[Firing]]:
    found = defaultdict(list)
    given = [
        bindings
        for row in rows
        if (bindings := match_head(query_engine, derivation, row, binds_exact=False)) is not None
    ]
    _, head = query_engine.lowering.query_terms.conclusion(derivation)
    root = query_engine.lowering.program.contexts[0]
    for firing in rule_firings(query_engine, derivation, root, given, premise) if given else ():
        row = (each.value if isinstance(each, terms.Constant) else firing.bindings[each] for each in head)
        found[tuple(row)].append(firing)
    return found


def given_certainties(
    query_engine: QueryEngine, predicate: Predicate, rows: Sequence[Row]
) -> dict[Row, float]:
    """Returns the certainty with which each row is given as a fact, as opposed to derived by rules.

    Rows that are not given are left out.
    """
    names = predicate.parameters
    keys = [dict(zip(names, row, strict=True)) for row in rows]
    found = query_engine.read(query_engine.lowering.given[predicate], names, keys)
    return {tuple(row.values()): cf for row, cf in query_engine.decoded(found)}


def overrules(fact: Fact, given: float | None, query_engine: QueryEngine) -> bool:
    """Whether what has been said of the fact takes the place of its rules."""
    return bool(given and fact.predicate.ask) or query_engine.is_assumed(fact)


def word_source(query_engine: QueryEngine, firing: Firing) -> str:
    """Returns the rule's label, with the values of the variables that its conclusion does not show."""
    consequent, lowering = firing.consequent, query_engine.lowering
    premise, head = lowering.query_terms.conclusion(consequent)
    names = [each for each in terms.free_variables(premise) if each not in head and each.name != "_"]
    values = firing.bindings
    shown = ", ".join(f"{each.name} = {unparse_argument(values[each])}" for each in names if each in values)
    label = lowering.program.label(consequent.rule)
    # A client could bring about a contradiction with any rule, just to read the facts that it binds.
    return f"{label} (with {shown})" if shown and not REDACT_ERRORS.get() else label


def contradiction(query_engine: QueryEngine, predicate: Predicate, row: Row) -> Contradiction:
    """Returns the error for a fact with certain evidence on both sides, which names their sources."""
    sides: dict[float, set[str]] = defaultdict(set)
    for cf in given_certainties(query_engine, predicate, [row]).values():
        sides[cf].add("a given fact")
    for derivation in predicate.derivations:
        firings = firings_by_row(query_engine, derivation, [row])[row]
        first_of_each_size = {each.size: each for each in reversed(firings)}
        for firing in first_of_each_size.values():
            sides[firing.size].add(word_source(query_engine, firing))
    atom = unparse_atom(predicate, row)
    claims = describe_claim(sides[1], atom), describe_claim(sides[-1], f"not {atom}")
    return Contradiction(f"{claims[0]}, but {claims[1]}, both for certain", atom)
