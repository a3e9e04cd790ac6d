"""Finds rules that read their own conclusion as if it were left over from an earlier case."""

from collections.abc import Iterator

from expert.authoring.checks.certainty_bounds import CertaintyBounds
from expert.authoring.checks.reporting import Finding
from expert.compiler.program import terms
from expert.compiler.program.declarations import Conclusion, Derivation, Program, Rule, Slot
from expert.compiler.program.unparse import unparse, unparse_slot

_MOST_SLOTS_FOLLOWED = 20


def rules_without_memory(program: Program, bounds: CertaintyBounds) -> Iterator[Finding]:
    """Yields a finding for each attempt at a latch, hysteresis, a counter or a state machine."""
    for attribute in program.attributes.values():
        for slot in attribute.slots.values():
            for conclusion in _self_references(slot):
                if bounds.premise(conclusion.rule.premise)[1] > bounds.level:  # Otherwise it is a dead rule.
                    yield _finding(program, conclusion.rule, unparse_slot(slot))
    for predicate in program.predicates.values():
        for derivation in filter(_restates_its_premise, predicate.derivations):
            yield _finding(program, derivation.rule, predicate.name)


def _finding(program: Program, rule: Rule, name: str) -> Finding:
    return Finding(
        "no-memory",
        rule,
        f"{program.label(rule)} remembers nothing: it reads only what other rules conclude of {name} "
        "from the same answers, never an earlier value",
        "Give the earlier value as an input of its own, and test that.",
    )


def _self_references(slot: Slot) -> Iterator[Conclusion]:
    """Yields the conclusions that depend on their own slot as if it held an earlier value.

    MYCIN's self-referencing rules, which adjust uncertain evidence, are legitimate and are left out.
    """
    circular = dict.fromkeys(each for each in slot.conclusions if _is_circular(each, slot))
    others = [each for each in slot.conclusions if each not in circular] if circular else []
    if any(not _is_certain(each) for each in others):
        return
    only_compare = not any(
        type(part) is terms.Is for each in others for part in terms.walk(each.rule.premise)
    )
    yield from (each for each in circular if only_compare or _is_certain(each))


def _is_certain(conclusion: Conclusion) -> bool:
    return abs(conclusion.cf) == 1 and not conclusion.strength


def _is_circular(conclusion: Conclusion, slot: Slot) -> bool:
    if conclusion.reads_own_slot:
        read = [conclusion.rule.premise, *conclusion.results()]
        return any(slot in _slots_needed(term) for term in read)
    followed: set[Slot] = set()
    if not conclusion.on_cycle or not _needs(conclusion, slot, followed):
        return False
    # Hysteresis needs a comparison in one of the rules on the cycle.
    rules = [conclusion.rule, *(each.rule for other in followed for each in other.conclusions)]
    return any(type(term) is terms.Compare for rule in rules for term in terms.conjuncts(rule.premise))


def _slots_needed(term: terms.Term) -> Iterator[Slot]:
    """Yields the slots whose values the term needs. A test for absence, such as `unproven`, needs none."""
    if isinstance(term, terms.Is):
        yield term.attribute.slot(term.value)
    elif isinstance(term, terms.Read | terms.BindsValue) and None in term.attribute.slots:
        yield term.attribute.slots[None]
    elif not isinstance(
        term, terms.Quantified | terms.Aggregate | terms.BindingAggregate | terms.CertaintyOf
    ):
        operator = term.operator if isinstance(term, terms.Logic) else ""
        for part in terms.parts(term)[: {"unproven": 0, "unless": 1}.get(operator)]:
            yield from _slots_needed(part)


def _needs(conclusion: Conclusion, slot: Slot, followed: set[Slot]) -> bool:
    """Whether the rule can only fire once the slot has a value, by way of other attributes."""
    for term in terms.conjuncts(conclusion.rule.premise):
        if type(term) is not terms.Is:
            continue
        if (read := term.attribute.slot(term.value)) is slot:
            return True
        is_free = term.attribute.accepts_answers or term.attribute.default or not read.conclusions
        if not is_free and read not in followed and len(followed) < _MOST_SLOTS_FOLLOWED:
            followed.add(read)
            if all(_needs(each, slot, followed) for each in read.conclusions):
                return True
    return False


def _restates_its_premise(derivation: Derivation) -> bool:
    head = unparse(terms.Atom(derivation.predicate, derivation.arguments))
    atoms = (each for each in terms.conjuncts(derivation.rule.premise) if type(each) is terms.Atom)
    return derivation.cf > 0 and head in map(unparse, atoms)
