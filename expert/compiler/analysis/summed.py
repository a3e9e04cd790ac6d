"""Finds the predicates whose facts a `sum` or an `avg` adds up."""

from collections.abc import Iterator

from expert.compiler.analysis.rule_bodies import consequents, terms_of
from expert.compiler.program import terms
from expert.compiler.program.declarations import Predicate, Program, Query


def mark_summed_predicates(program: Program) -> None:
    """Sets `is_summed` on each predicate that a `sum` or an `avg` reads directly, in a rule or a goal."""
    written = [term for consequent in consequents(program) for term in terms_of(consequent)]
    written += [rule.premise for rule, _ in program.stops]
    written += [goal.premise for goal in program.goals if isinstance(goal, Query)]
    for term in dict.fromkeys(written):
        for part in terms.walk(term):
            if isinstance(part, terms.BindingAggregate) and part.operator in ("sum", "avg"):
                for predicate in _binding_predicates(part.filter):
                    predicate.is_summed = True


def _binding_predicates(premise: terms.Term) -> Iterator[Predicate]:
    """Yields the predicates that the premise reads, except under `not` or a written quantifier.

    There the number of rows cannot matter.
    """
    if isinstance(premise, terms.Atom):
        yield premise.predicate
    elif isinstance(premise, terms.Logic) and premise.operator in ("and", "or"):
        for operand in premise.operands:
            yield from _binding_predicates(operand)
    elif isinstance(premise, terms.BindingQuantifier) and premise.is_implied:
        yield from _binding_predicates(premise.body)
