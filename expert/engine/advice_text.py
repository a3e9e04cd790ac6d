"""Fills in the placeholders of a piece of advice, whose rule may have variables."""

from collections.abc import Iterator
from contextlib import suppress

from expert.compiler import terms
from expert.compiler.precision import Precision
from expert.compiler.program import Advice, Attribute
from expert.compiler.relational.binder import Unbound
from expert.engine.case import Instance
from expert.engine.readout import fill_in
from expert.engine.solver import Bindings, Solver
from expert.engine.state import State
from expert.text import show_in_full


def advice_text(state: State, advice: Advice, instance: Instance, bindings: Bindings) -> str:
    """The words of the advice, for one instance and these values of the variables in it."""
    if not advice.by_binding:
        return fill_in(state, advice.text, instance, bindings)
    text, may_round = list(advice.text), False
    for place, part in enumerate(text):
        if isinstance(part, Attribute):
            may_round |= part.type == "number" and part.concluded
        elif isinstance(part, terms.Variable) and isinstance(value := bindings[part], float):
            if Precision().is_short(value) or _is_given(part, advice.rule.premise):
                text[place] = show_in_full(value)
            else:
                may_round = True
    limits = sorted(_limits(state, advice, instance, bindings)) if may_round else ()
    return fill_in(state, tuple(text), instance, bindings, limits=limits)


def _is_given(variable: terms.Variable, premise: terms.Premise) -> bool:
    """Whether the variable stands for an answer, or for part of a fact that no rule concludes."""
    return any(
        (isinstance(part, terms.Atom) and variable in part.arguments and not part.predicate.derivations)
        or (isinstance(part, terms.Takes) and part.variable is variable and not part.attribute.concluded)
        for part in terms.walk(premise)
    )


def _limits(state: State, advice: Advice, instance: Instance, bindings: Bindings) -> set[float]:
    """The numbers that the rule compares, wherever it fires with these bindings."""
    premise, context = advice.rule.premise, instance.context
    operands, solver = list(_compared(premise)), Solver.of(state, instance)
    rows = [{**bindings, **solver.about(instance)}]
    if not bindings.keys() >= set(terms.free(*operands)):
        with suppress(Unbound):
            found = solver.bindings(premise, context, rows)
            rows = [rows[0] | row for row, certainty in found if certainty > state.plan.program.level]
    values = (solver.value(each, context, row)[0] for row in rows for each in operands)
    return {each for each in values if isinstance(each, int | float)}


def _compared(premise: terms.Term) -> Iterator[terms.Expression]:
    """The operands of the comparisons of numbers in a premise, apart from the equations."""
    if isinstance(premise, terms.Logic | terms.Some):
        for part in terms.parts(premise):
            yield from _compared(part)
    elif isinstance(premise, terms.Compare) and premise.operator != "=":
        yield from (each for each in premise.operands if each.type == "number")
