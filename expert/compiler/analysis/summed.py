"""Finds the predicates whose facts a `sum` or an `avg` adds up."""

from collections.abc import Iterator

from expert.compiler.analysis.rule_bodies import consequents, terms_of
from expert.compiler.program import terms
from expert.compiler.program.declarations import Predicate, Program, Query


def mark_summed_predicates(program: Program) -> None:
    """Sets `is_summed` on each predicate that such an aggregate reads directly, in a rule or a goal."""
    written = [term for consequent in consequents(program) for term in terms_of(consequent)]
    written += [rule.premise for rule, _ in program.stops]
    written += [goal.premise for goal in program.goals if isinstance(goal, Query)]
    for term in dict.fromkeys(written):
        for part in terms.walk(term):
            if isinstance(part, terms.BindingAggregate) and part.operator in ("sum", "avg"):
                for predicate in _counted_predicates(part.filter, _summed_variables(part)):
                    predicate.is_summed = True


def _summed_variables(aggregate: terms.BindingAggregate) -> set[terms.Variable]:
    """Returns the variables of the summed value, and those that equations compute it from."""
    summed = set(terms.free_variables(aggregate.term))
    equations = [
        set(terms.free_variables(part))
        for part in terms.walk(aggregate.filter)
        if isinstance(part, terms.Compare) and part.operator == "="
    ]
    while more := [each for each in equations if each & summed and each - summed]:
        summed.update(*more)
    return summed


def _counted_predicates(premise: terms.Term, summed: set[terms.Variable]) -> Iterator[Predicate]:
    """Yields the predicates that the premise reads, apart from those that only filter the others' rows.

    A filter has none of the `summed` variables, and no variable that the atoms with one of those lack.
    """
    if isinstance(premise, terms.Logic) and premise.operator == "or":
        for operand in premise.operands:
            yield from _counted_predicates(operand, summed)
        return
    variables = {atom: set(terms.free_variables(atom)) for atom in _binding_atoms(premise)}
    supplied = {each for own in variables.values() if own & summed for each in own}
    yield from (atom.predicate for atom, own in variables.items() if own & summed or own - supplied)


def _binding_atoms(premise: terms.Term) -> Iterator[terms.Atom]:
    """Yields the premise's atoms, except under `not` or a written quantifier.

    There the number of rows cannot matter.
    """
    if isinstance(premise, terms.Atom):
        yield premise
    elif isinstance(premise, terms.Logic) and premise.operator in ("and", "or"):
        for operand in premise.operands:
            yield from _binding_atoms(operand)
    elif isinstance(premise, terms.BindingQuantifier) and premise.is_implied:
        yield from _binding_atoms(premise.body)
