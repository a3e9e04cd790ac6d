"""Fills in the placeholders of a piece of advice, whose rule may have variables."""

from collections import defaultdict
from collections.abc import Iterator

from expert.compiler.lowering.precision import Precision
from expert.compiler.program import terms
from expert.compiler.program.declarations import Advice, Attribute
from expert.engine.cases.instances import Instance
from expert.engine.forward.readout import fill_template
from expert.engine.forward.state import State
from expert.engine.predicates.query_engine import Bindings, QueryEngine
from expert.values import NUMBER, Value
from expert.values.number import show_in_full


def advice_text(state: State, advice: Advice, instance: Instance, bindings: Bindings) -> str:
    """Returns the text of the advice, for one instance and these values of its variables."""
    if advice.has_inner_limits:
        return fill_template(state, advice.text, instance, bindings, limits=None)
    if not advice.by_binding:
        return fill_template(state, advice.text, instance, bindings)
    text, may_round = list(advice.text), False
    for place, part in enumerate(text):
        if isinstance(part, Attribute):
            may_round |= part.type is NUMBER and part.concluded
        elif isinstance(part, terms.Variable) and isinstance(value := bindings[part], float):
            if Precision().is_short(value) or _is_given(part, advice.rule.premise):
                text[place] = show_in_full(value)
            else:
                may_round = True
    if not may_round:
        return fill_template(state, tuple(text), instance, bindings)
    if (known := state.eval_context.advice_limits.get((advice, instance))) is None:
        known = state.eval_context.advice_limits[advice, instance] = _compared_limits(state, advice, instance)
    limits = known.get(tuple(bindings[each] for each in advice.results()), ())
    return fill_template(state, tuple(text), instance, bindings, limits=sorted(limits))


def _is_given(variable: terms.Variable, premise: terms.Premise) -> bool:
    """Whether the variable stands for an answer, or for part of a fact that no rule concludes."""
    return any(
        (isinstance(part, terms.Atom) and variable in part.arguments and not part.predicate.derivations)
        or (isinstance(part, terms.BindsValue) and part.variable is variable and not part.attribute.concluded)
        for part in terms.walk(premise)
    )


def _compared_limits(state: State, advice: Advice, instance: Instance) -> dict[tuple[Value, ...], set[float]]:
    """Returns the numbers that the rule compares where it fires, by the values that its text quotes."""
    premise, context, query_engine = advice.rule.premise, instance.context, QueryEngine.of(state, instance)
    about, quoted = query_engine.instance_bindings(instance), terms.free_variables(*advice.results())
    operands = {each: terms.free_variables(each) for each in _compared_operands(premise)}
    values: dict[object, Value | None] = {}
    limits: dict[tuple[Value, ...], set[float]] = defaultdict(set)
    for row, certainty in query_engine.bindings(premise, context, [about]) if operands else ():
        for operand, variables in operands.items() if certainty > state.plan.program.cutoff else ():
            if (key := (operand, *map(row.get, variables))) not in values:
                values[key] = query_engine.value(operand, context, about | row)[0]
            if isinstance(limit := values[key], int | float):
                limits[tuple(row[each] for each in quoted)].add(limit)
    return limits


def _compared_operands(premise: terms.Term) -> Iterator[terms.Expression]:
    """Yields the operands of a premise's comparisons of numbers, apart from the equations."""
    if isinstance(premise, terms.Logic | terms.BindingQuantifier):
        for part in terms.parts(premise):
            yield from _compared_operands(part)
    elif isinstance(premise, terms.Compare) and premise.operator != "=":
        yield from (each for each in premise.operands if each.type is NUMBER)
