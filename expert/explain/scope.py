"""Looks up what a rule's terms came to in one instance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from expert.compiler import terms
from expert.compiler.program import Advice, Attribute, Conclusion, Context, Program, Rule, Slot
from expert.compiler.wording import word, word_value
from expert.engine.case import Instance
from expert.engine.state import State
from expert.explain.ledger import Ledger
from expert.explanation import Explanation
from expert.operators.certainty import neat_one
from expert.operators.codec import Value
from expert.text import show_value

MOST_LISTED = 12


@dataclass(frozen=True, slots=True)
class Scope:
    ledger: Ledger
    instance: Instance
    own: Slot | None = None
    """The slot that the rule both reads and concludes."""
    depth: int = 0
    """Grows with each level of the explanation, so that it can be cut into sections."""

    @property
    def state(self) -> State:
        return self.ledger.state

    @property
    def program(self) -> Program:
        return self.state.plan.program

    def deeper(self, levels: int = 1) -> Scope:
        return replace(self, depth=self.depth + levels)

    def at(self, attribute: Attribute) -> Scope:
        """The scope of the attribute's own rules."""
        return replace(self, instance=self.instance.up(attribute.context), own=None)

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

    def for_rule(self, reason: Conclusion | Advice) -> Scope:
        if isinstance(reason, Conclusion) and reason.reads_own_slot:
            return replace(self, own=reason.attribute.slot(reason.value))
        return replace(self, own=None)

    def each(self, context: Context) -> list[Scope]:
        """The scopes that `exists context` ranges over."""
        return [
            Scope(self.ledger, each, self.own, self.depth + 1) for each in self.top(context).below(context)
        ]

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
        if ref is None:  # The conditions of a rule have nodes, but their `and` is part of the rule's own.
            return min(map(self.certainty, terms.conjuncts(premise)), default=1.0)
        return neat_one(self.state.read(ref, self.instance))

    def holds(self, premise: terms.Premise, sign: float = 1) -> bool:
        return sign * self.certainty(premise) > self.program.level

    def is_undecided(self, premise: terms.Premise) -> bool:
        return abs(self.certainty(premise)) <= self.program.level

    def span(self, expression: terms.Expression) -> tuple[Value | None, Value | None]:
        """The least and greatest that the expression may be. They differ for an undecided score."""
        valued = self.state.plan.marks.values[expression, self.instance.context, self.own]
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
        return word(terms.Constant(expression.type, float(f"{low:.10g}") if isinstance(low, float) else low))

    def worked(self, expression: terms.Expression) -> str:
        """Such as `a * b = 2 * 3 = 6`."""
        steps = [
            word(expression),
            word(self._substituted(expression)) if isinstance(expression, terms.Apply) else word(expression),
            self.shown(expression),
        ]
        return " = ".join(dict.fromkeys(steps))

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
