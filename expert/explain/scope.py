"""Looks up what a rule's terms came to in one instance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from expert.compiler import terms
from expert.compiler.program import Attribute, Conclusion, Context, Program, Rule, Slot
from expert.compiler.relational.binder import Unbound
from expert.compiler.relational.bodies import Outcome
from expert.compiler.relational.conditions import is_plain
from expert.compiler.wording import with_values, word, word_value
from expert.deadlines import check_deadline
from expert.engine.case import Instance
from expert.engine.keys import Fact
from expert.engine.solver import Bindings, Solver
from expert.engine.state import State
from expert.explain.arithmetic import show_chance
from expert.explain.ledger import Ledger
from expert.explanation import Explanation
from expert.operators.certainty import neat_one
from expert.operators.codec import Value
from expert.text import show_rounded, show_value

MOST_LISTED = 12

# A reading has the precision of the model's own line, which follows it.
_READINGS: dict[str, Callable[[float], str]] = {
    "P": show_chance,
    **dict.fromkeys(["mean", "sd", "utility"], show_rounded),
}


@dataclass(slots=True)
class Scope:
    """It never changes, but freezing it would make an explanation a tenth slower."""

    ledger: Ledger
    instance: Instance
    own: Slot | None = None
    """The slot that the rule both reads and concludes."""
    depth: int = 0
    """Grows with each level of the explanation, so that it can be cut into sections."""
    bindings: Bindings = field(default_factory=dict)

    @property
    def state(self) -> State:
        return self.ledger.state

    @property
    def program(self) -> Program:
        return self.state.plan.program

    def deeper(self, levels: int = 1) -> Scope:
        check_deadline()
        return Scope(self.ledger, self.instance, self.own, self.depth + levels, self.bindings)

    def at(self, attribute: Attribute) -> Scope:
        """The scope of the attribute's own rules."""
        return Scope(self.ledger, self.instance.up(attribute.context), None, self.depth)

    def outermost(self) -> Scope:
        """The scope of the rules for a predicate."""
        return Scope(self.ledger, self.instance.up(self.program.contexts[0]), None, self.depth)

    def bound(self, bindings: Bindings) -> Scope:
        check_deadline()
        return Scope(self.ledger, self.instance, self.own, self.depth, {**self.bindings, **bindings})

    @property
    def solver(self) -> Solver:
        return self.ledger.solver(self.own)

    @property
    def given(self) -> Bindings:
        """The bindings, with those that say which instance this is."""
        return {**self.bindings, **self.solver.about(self.instance)}

    def solutions(self, premise: terms.Premise, strict: bool = False) -> list[tuple[Scope, float]]:
        """Each binding of the premise's other variables, the most certain first.

        If `strict`, it may raise `Unbound`.
        """
        try:
            found = list(self.solver.bindings(premise, self.instance.context, [self.given]))
        except Unbound:
            if strict:
                raise
            return []
        return [(self.bound(row), neat_one(cf)) for row, cf in sorted(found, key=lambda pair: -pair[1])]

    def members(self, tally: terms.Tally) -> list[tuple[Scope, float]]:
        places = self.each(tally.context) if tally.context else [self]
        return [each for place in places for each in place.solutions(tally.filter)]

    def fact(self, atom: terms.Atom) -> Fact:
        values = [
            self.bindings[each] if each in self.bindings else self.span(each)[0] for each in atom.arguments
        ]
        return Fact(atom.predicate, tuple(values))  # type: ignore[arg-type]

    def word(self, term: terms.Term) -> str:
        """The term with the values of its variables in their places."""
        return word(with_values(term, self.bindings))

    def top(self, context: Context) -> Instance:
        """The instance under which `exists context` looks."""
        return self.instance.up(self.instance.context.above(context))

    def certainty_of(self, attribute: Attribute, value: Value) -> float:
        return self.ledger.certainty(attribute, value, self.instance)

    def certain_rival(self, attribute: Attribute, value: Value) -> Value | None:
        """Another value of a single-valued attribute, if that is certain."""
        is_single = None in attribute.slots and attribute.type != "yes/no"
        leader = self.ledger.leader(attribute, self.instance) if is_single else None
        return leader.value if leader and leader.cf == 1 and leader.value != value else None

    def reads_own(self, attribute: Attribute) -> bool:
        return self.own is not None and self.own.attribute is attribute

    def is_stray(self, premise: terms.Takes) -> bool:
        """Whether the variable holds a text that is none of the attribute's values."""
        values = premise.attribute.values.values()
        return bool(values) and self.span(premise.variable)[0] not in (None, *values)

    def for_rule(self, reason: Outcome) -> Scope:
        if isinstance(reason, Conclusion) and reason.reads_own_slot:
            return replace(self, own=reason.attribute.slot(reason.value))
        return self if self.own is None else replace(self, own=None)

    def each(self, context: Context) -> list[Scope]:
        """The scopes that `exists context` ranges over."""
        instances = self.top(context).below(context)
        return [Scope(self.ledger, each, self.own, self.depth + 1, self.bindings) for each in instances]

    def open_list(self, context: Context) -> tuple[Instance, Context] | None:
        """A list on the way down to the context that is not closed."""
        top = self.top(context)
        for inner in context.lineage()[len(top.context.lineage()) :]:
            for parent in top.below(inner.parent or inner):
                if not parent.end(inner):
                    return parent, inner
        return None

    def certainty(self, premise: terms.Premise) -> float:
        ref = self.state.plan.marks.premises.get((premise, self.instance.context, self.own))
        if ref is not None:
            return neat_one(self.state.read(ref, self.instance))
        # The conditions of a rule have nodes, but their `and` is part of the rule's own.
        if len(conditions := terms.conjuncts(premise)) != 1:
            return min(map(self.certainty, conditions), default=1.0)
        if any(each not in self.bindings for each in terms.free(premise)):
            return 0.0
        return neat_one(self.solver.certainty(premise, self.instance.context, self.given))

    def holds(self, premise: terms.Premise, sign: float = 1) -> bool:
        return sign * self.certainty(premise) > self.program.level

    def is_undecided(self, premise: terms.Premise) -> bool:
        return abs(self.certainty(premise)) <= self.program.level

    def span(self, expression: terms.Expression) -> tuple[Value | None, Value | None]:
        """The least and greatest that the expression may be. They differ for an undecided score."""
        if not (valued := self.state.plan.marks.values.get((expression, self.instance.context, self.own))):
            value, _ = self.solver.value(expression, self.instance.context, self.given)
            return value, value
        low, high = (self.state.read(end, self.instance) for end in (valued.low, valued.high))
        decode = self.state.scene.codec.decode
        return decode(expression.type, low), decode(expression.type, high)

    def is_known(self, expression: terms.Expression) -> bool:
        low, high = self.span(expression)
        return low is not None and low == high

    def shown(self, expression: terms.Expression) -> str:
        low, high = self.span(expression)
        if low is None or high is None:
            return "unknown"
        if low != high:
            return f"{show_value(low)} to {show_value(high)}"
        if isinstance(expression, terms.Read) and isinstance(low, str):
            return word_value(expression.attribute, low)
        if (
            isinstance(expression, terms.Reading)
            and expression.reader in _READINGS
            and isinstance(low, float)
        ):
            return _READINGS[expression.reader](low)
        return word(terms.Constant(expression.type, float(f"{low:.10g}") if isinstance(low, float) else low))

    def worked(self, expression: terms.Expression) -> str:
        """Such as `a * b = 2 * 3 = 6`."""
        steps = [word(expression) if is_plain(expression) else self.word(expression)]
        if isinstance(expression, terms.Apply):
            steps.append(word(self._substituted(expression)))
        return " = ".join(dict.fromkeys([*steps, self.shown(expression)]))

    def _substituted(self, expression: terms.Expression) -> terms.Expression:
        if isinstance(expression, terms.Apply):
            return replace(
                expression, operands=[self._substituted(operand) for operand in expression.operands]
            )
        low, high = self.span(expression)
        return terms.Constant(
            "shown", self.shown(expression) if low == high else f"({self.shown(expression)})"
        )

    def rule_line(self, rule: Rule, detail: str, children: list[Explanation]) -> Explanation:
        label = self.program.label(rule)
        text = f'{label} "{rule.reason}"' if rule.reason else label
        return Explanation(
            "rule", text, None, detail, children, rule=rule.name if rule.kind != "default" else None
        )


def note(text: str) -> Explanation:
    return Explanation("note", text)


def and_more(items: Sequence[object], what: str) -> list[Explanation]:
    """The line that follows the first `MOST_LISTED` of the items, if there are more."""
    return [note(f"… and {len(items) - MOST_LISTED} more {what}")] if len(items) > MOST_LISTED else []


def stray_note(premise: terms.Takes, scope: Scope) -> Explanation:
    return note(f"{scope.shown(premise.variable)} is not a value of {premise.attribute.name}")
