"""Decides which facts an explanation for an outsider, such as a client of the server, must not quote."""

from collections.abc import Iterator
from contextvars import ContextVar
from weakref import WeakKeyDictionary

from expert.compiler.analysis.rule_bodies import terms_of
from expert.compiler.lowering.plan import Plan
from expert.compiler.program import terms
from expert.compiler.program.declarations import Predicate, Program, Query

HIDE_PRIVATE_FACTS = ContextVar("hide_private_facts", default=False)
"""Whether explanations leave out the facts of private predicates, other than the case's own."""

_PRIVATE: WeakKeyDictionary[Plan, frozenset[Predicate]] = WeakKeyDictionary()


def hidden_predicates(plan: Plan) -> frozenset[Predicate]:
    """Returns the private predicates if they are to be hidden, and otherwise none."""
    if not HIDE_PRIVATE_FACTS.get():
        return frozenset()
    if plan not in _PRIVATE:
        _PRIVATE[plan] = _private_predicates(plan.program)
    return _PRIVATE[plan]


def _private_predicates(program: Program) -> frozenset[Predicate]:
    """Returns the predicates that have or derive from stated facts, except any that a goal lists in full."""
    listed = {
        goal.premise.predicate
        for goal in program.goals
        if isinstance(goal, Query) and isinstance(goal.premise, terms.Atom) and goal.top is None
        if len(goal.variables) == len(goal.premise.arguments)
    }
    reads = {
        predicate: {
            part.predicate
            for derivation in predicate.derivations
            for term in terms_of(derivation)
            for part in terms.walk(term)
            if isinstance(part, terms.Atom)
        }
        for predicate in program.predicates.values()
        if predicate not in listed
    }
    private = {each for each in reads if each.static_facts or each.files}
    while derived := {each for each in reads.keys() - private if reads[each] & private}:
        private |= derived
    return frozenset(private)


def atoms_outside_aggregates(term: terms.Term) -> Iterator[terms.Atom]:
    """Yields the atoms that can give a rule's variables their values."""
    if isinstance(term, terms.Atom):
        yield term
    if not isinstance(term, terms.BindingAggregate):
        for part in terms.parts(term):
            yield from atoms_outside_aggregates(part)
