"""`how`: the rules and answers behind a conclusion. It shows only what held."""

import math
from dataclasses import replace

from expert.compiler import terms
from expert.compiler.holdings import Evidence
from expert.compiler.program import Advice, Attribute, Slot
from expert.compiler.wording import word, word_fact
from expert.engine.answers import word_answer
from expert.engine.faults import concluded_value
from expert.engine.keys import word_path
from expert.engine.readout import certainties, certainty_of, fill_in, findings
from expert.explain.scope import MOST_LISTED, Scope, and_more, note
from expert.explain.sections import Sections
from expert.explanation import Explanation
from expert.operators.certainty import TOLERANCE, combine, neat_one
from expert.operators.codec import Value
from expert.text import show_certainty


class How:
    def __init__(self) -> None:
        self.sections = Sections()

    # Facts

    def fact(self, attribute: Attribute, value: Value, scope: Scope) -> Explanation:
        """The line for what is believed of a value, for or against, with its reasons."""
        scope = replace(scope, instance=scope.instance.up(attribute.context), own=None)
        certainty = certainty_of(scope.state, attribute, value, scope.instance)
        key = scope.instance.key(attribute)
        text = word_fact(attribute, value, certainty < 0, key)
        if attribute.unit and attribute.type == "number":
            text += f" {attribute.unit}"
        line = Explanation("fact", text, abs(certainty), key=key)
        if (answer := scope.instance.answers.get(attribute)) is not None:
            line.detail = "answered" if attribute.accepts_answers else "assumed"
            if certainty < 0 and attribute.type != "yes/no":
                line.detail += f" {word_answer(answer)}"
            if attribute.concluded:
                line.detail += ", so its rules are not applied"
            return line
        identity = "how", attribute, value, scope.instance
        return self.sections.expand(
            identity, line, scope, lambda scope: self._reasons(attribute, value, scope)
        )

    def _reasons(self, attribute: Attribute, value: Value, scope: Scope) -> list[Explanation]:
        slot = attribute.slot(value)
        if slot.is_grouping:
            held = certainties(scope.state, attribute, scope.instance)
            best = max((child.value or "" for child in slot.children), key=held.__getitem__)
            return [
                note(f"{value} is a grouping, as certain as the best of its kinds"),
                self.fact(attribute, best, scope),
            ]
        if attribute.type != "yes/no" and slot.value is None:
            for leader in findings(scope.state, attribute, scope.instance)[:1]:
                if leader.cf == 1 and leader.value != value:
                    return [
                        note(f"{attribute.name} has one value, and another is certain"),
                        self.fact(attribute, leader.value, scope),
                    ]

        fired = self.fired(slot, value, scope)
        remarks: list[Explanation] = []
        if slot in scope.state.plan.marks.carried:
            fired, remarks = self._on_cycle(slot, fired, scope)
        lines = [self.rule(evidence, size, scope) for evidence, size in fired]
        if len(fired) > 1:
            remarks.append(note(_combination([size for _, size in fired])))
        if gate := slot.gate():
            remarks += [note(f"{value} is a kind of {gate.value}, and no more certain than that")]
            remarks += [self.fact(attribute, gate.value or "", scope)]
        return lines + remarks

    def fired(self, slot: Slot, value: Value, scope: Scope) -> list[tuple[Evidence, float]]:
        """The contributions to a value, largest first."""
        state, instance = scope.state, scope.instance
        fired = [
            (evidence, size)
            for evidence in state.plan.marks.evidence.get(slot, [])
            if (size := neat_one(state.read(evidence.contribution, instance)))
            and concluded_value(state, evidence, instance) == value
        ]
        return sorted(fired, key=lambda item: -abs(item[1]))

    def _on_cycle(
        self, slot: Slot, fired: list[tuple[Evidence, float]], scope: Scope
    ) -> tuple[list[tuple[Evidence, float]], list[Explanation]]:
        """Of the positive evidence, either the rules off the cycle count, or the best rule on it does."""
        off_cycle = [item for item in fired if not item[0].conclusion.on_cycle]
        strongest = max((size for evidence, size in fired if evidence.conclusion.on_cycle), default=0.0)
        if strongest <= 1 - _doubt([size for _, size in off_cycle], 1) + TOLERANCE:
            return off_cycle, []
        candidates = [
            item for item in fired if item[0].conclusion.on_cycle and item[1] >= strongest - TOLERANCE
        ]
        first = min(
            candidates,
            key=lambda item: self._round(item[0].conclusion.rule.premise, scope.for_rule(item[0].conclusion)),
        )
        against = [item for item in off_cycle if item[1] < 0]
        remarks = [note("rules on a cycle do not add up: only the strongest counts")]
        return [first, *against], remarks if len(fired) > 1 + len(against) else []

    def _round(self, premise: terms.Premise, scope: Scope) -> float:
        """When a loop brought the premise to its certainty. The earliest reasons are never circular."""
        if not isinstance(premise, terms.Is):
            one_is_enough, parts = self._options(premise, 1, scope)
            rounds = [self._round(part, where) for part, _, where in parts]
            return min(rounds, default=0) if one_is_enough else max(rounds, default=0)
        slot, state = premise.attribute.slot(premise.value), scope.state
        scope = replace(scope, instance=scope.instance.up(slot.attribute.context))
        node = state.plan.marks.carried.get(slot)
        if node is None or scope.instance.answers.get(slot.attribute) is not None:
            return 0
        sizes = [
            size
            for evidence, size in self.fired(slot, premise.value, scope)
            if not evidence.conclusion.on_cycle
        ]
        if state.read(node, scope.instance) <= 1 - _doubt(sizes, 1) + TOLERANCE:
            return 0
        return state.read(state.plan.graph.loop_starts[node][1], scope.instance)

    # Rules

    def rule(self, evidence: Evidence, size: float, scope: Scope) -> Explanation:
        conclusion = evidence.conclusion
        rule, scope = conclusion.rule, scope.for_rule(conclusion)
        if rule.kind == "default":
            why = "no rule makes it known" if conclusion.attribute.concluded else "it has no answer"
            return scope.rule_line(rule, f"it applies because {why}", [])
        if rule.kind == "formula" and conclusion.value is True:
            return scope.rule_line(
                rule, word(rule.premise), self.held(rule.premise, math.copysign(1, size), scope)
            )

        lines = self.held(rule.premise, 1, scope)
        lines += [note(f"not overridden by {scope.program.label(other)}") for other in rule.overridden_by]
        if rule.row:
            lines.append(note("no earlier row applies"))
        cf, details = conclusion.cf, []
        if conclusion.expression:
            details.append(_worked(conclusion.expression, scope))
            lines += self.support(conclusion.expression, scope)
        elif conclusion.condition:
            lines += self.held(conclusion.condition, 1, scope)
        if conclusion.strength:
            cf *= float(scope.span(conclusion.strength)[0] or 1)  # type: ignore[arg-type]
            details.append(f"cf {_worked(conclusion.strength, scope)}")
            lines += self.support(conclusion.strength, scope)
        if rule.kind != "formula":
            details.append(_product(size, cf))
        return scope.rule_line(rule, "; ".join(details), lines)

    def advice(self, advice: Advice, strength: float, scope: Scope) -> Explanation:
        reasons = scope.rule_line(
            advice.rule, _product(strength, advice.cf), self.held(advice.rule.premise, 1, scope.deeper(8))
        )
        text = f'advise "{fill_in(scope.state, advice.text, scope.instance)}"'
        return Explanation("fact", text, children=[reasons])

    # Premises and expressions

    def _options(
        self, premise: terms.Premise, sign: float, scope: Scope
    ) -> tuple[bool, list[tuple[terms.Premise, float, Scope]]]:
        """The parts that give a premise its certainty, and whether any one of them is enough."""
        match premise:
            case terms.Logic("and" | "or" as operator, operands):
                parts = [(operand, sign, scope) for operand in operands]
                one_is_enough = (operator == "or") == (sign > 0)
            case terms.Logic("implies", [first, second]):
                parts, one_is_enough = [(first, -sign, scope), (second, sign, scope)], sign > 0
            case terms.Quantified(operator, context, body):
                parts = [(body, sign, inner) for inner in scope.each(context)]
                one_is_enough = (operator == "exists") == (sign > 0)
            case _:
                return False, []
        if one_is_enough:
            top = max((side * where.certainty(part) for part, side, where in parts), default=0.0)
            parts = [
                (part, side, where)
                for part, side, where in parts
                if side * where.certainty(part) >= top - TOLERANCE
            ]
        return one_is_enough, parts

    def held(self, premise: terms.Premise, sign: float, scope: Scope) -> list[Explanation]:
        """What made the premise hold, or with a sign of -1, fail."""
        scope = scope.deeper()
        match premise:
            case terms.Truth():
                return []
            case terms.Logic("not", [operand]):
                return self.held(operand, -sign, scope)
            case terms.Is(attribute, value) if attribute.slot(value) is not scope.own:
                return [self.fact(attribute, value, scope)]
            case terms.Logic("unless", [first, second]):
                if sign < 0:
                    return self.held(second, 1, scope) if scope.holds(second) else self.held(first, -1, scope)
                return [
                    *self.held(first, 1, scope),
                    Explanation("condition", f"unless {word(second)}", None, "which does not hold"),
                ]

        line = condition_line(premise, sign, scope)
        one_is_enough, parts = self._options(premise, sign, scope)
        if one_is_enough and len(parts) > 1:
            parts = [min(parts, key=lambda part: self._round(part[0], part[2]))]
        match premise:
            case terms.Logic("and" | "or"):
                return [each for part in parts for each in self.held(*part)]
            case terms.Logic("implies"):
                line.children = [each for part in parts for each in self.held(*part)]
            case terms.Quantified(_, context):
                for body, _, inner in parts[:MOST_LISTED]:
                    line.children += self.held(body, sign, inner) or [note(word_path(inner.instance.path))]
                line.children += and_more(parts, "instances")
                line.detail = "" if parts else f"there is no {context.name}"
            case terms.Is():
                line.detail = "from its other rules"
            case terms.Logic(_, operands):
                line.children = [each for operand in operands for each in self.either_way(operand, scope)]
            case terms.Known(attribute) if sign > 0 and not (scope.own and scope.own.attribute is attribute):
                line.children = self._leading(attribute, scope)
            case terms.Compare(_, operands):
                line.children = [each for operand in operands for each in self.support(operand, scope)]
        return [line]

    def either_way(self, premise: terms.Premise, scope: Scope) -> list[Explanation]:
        certainty = scope.certainty(premise)
        return self.held(premise, math.copysign(1, certainty), scope) if certainty else []

    def _leading(self, attribute: Attribute, scope: Scope) -> list[Explanation]:
        return [
            self.fact(attribute, True if attribute.type == "yes/no" else leader.value, scope)
            for leader in findings(scope.state, attribute, scope.instance)[:1]
        ]

    def support(self, expression: terms.Expression, scope: Scope) -> list[Explanation]:
        """The facts that an expression's value rests on."""
        scope = scope.deeper()
        match expression:
            case terms.Read(_, attribute):
                if scope.own and scope.own.attribute is attribute:
                    return [note(f"{attribute.name} is {scope.shown(expression)} from its other rules")]
                if attribute.formula and not scope.is_known(expression):
                    return [self._undecided_score(attribute, expression, scope)]
                return self._leading(attribute, scope)
            case terms.Apply(operands=operands):
                lines = {
                    line.text: line for operand in reversed(operands) for line in self.support(operand, scope)
                }
                return list(lines.values())[::-1]
            case terms.CertaintyOf(premise):
                return self.either_way(premise, scope)
            case terms.When(_, condition, then, otherwise):
                branch = then if scope.holds(condition) else otherwise
                return self.either_way(condition, scope) + self.support(branch, scope)
            case terms.Score(premises, weights):
                return [
                    Explanation(
                        "condition", word(premise), None, f"{weight:+g}", self.held(premise, 1, scope)
                    )
                    for premise, weight in zip(premises, weights, strict=True)
                    if scope.holds(premise)
                ]
            case terms.Aggregate(_, _, context, term, filter_):
                counted = [inner for inner in scope.each(context) if inner.holds(filter_)]
                line = Explanation("condition", f"{word(expression)} = {scope.shown(expression)}")
                for inner in counted[:MOST_LISTED]:
                    found = self.held(filter_, 1, inner) + (self.support(term, inner) if term else [])
                    line.children += found or [note(word_path(inner.instance.path))]
                line.children += and_more(counted, "instances")
                return [line]
        return []

    def _undecided_score(self, attribute: Attribute, read: terms.Read, scope: Scope) -> Explanation:
        line = Explanation("fact", f"{scope.instance.key(attribute)} is {scope.shown(read)}")
        formula = attribute.slots[None].conclusions[0].expression
        scope = replace(scope, instance=scope.instance.up(attribute.context), own=None)
        identity = "range", attribute, scope.instance
        return self.sections.expand(
            identity, line, scope, lambda scope: self.support(formula, scope) if formula else []
        )


def condition_line(premise: terms.Premise, sign: float, scope: Scope) -> Explanation:
    """The premise, or with a sign of -1 its negation, with its certainty and any values that it compares."""
    text = word(premise if sign > 0 else terms.Logic("not", [premise]))
    line = Explanation("condition", text, sign * scope.certainty(premise) + 0.0)
    if isinstance(premise, terms.Compare) and premise.operands[1] is not terms.YES:
        operands = [operand for operand in premise.operands if not isinstance(operand, terms.Constant)]
        plain = all(
            isinstance(operand, terms.Read | terms.Aggregate) and scope.is_known(operand)
            for operand in operands
        )
        line.detail = "" if plain else ", ".join(_worked(operand, scope) for operand in operands)
    return line


def _worked(expression: terms.Expression, scope: Scope) -> str:
    """Such as `a * b = 2 * 3 = 6`."""
    steps = [word(expression), scope.worked(expression), scope.shown(expression)]
    return " = ".join(dict.fromkeys(steps))


def _product(size: float, cf: float) -> str:
    return f"{show_certainty(size / cf)} × {show_certainty(cf)} = {show_certainty(size)}"


def _doubt(sizes: list[float], sign: int) -> float:
    return math.prod(1 - abs(size) for size in sizes if size * sign > 0)


def _combination(sizes: list[float]) -> str:
    def measure(sign: int) -> str:
        return show_certainty(1.0 if sign in sizes else min(1 - _doubt(sizes, sign), 0.99999))

    if min(sizes) > 0 or max(sizes) < 0:
        factors = " × ".join(f"(1 - {show_certainty(abs(size))})" for size in sizes[:6]) + " × …" * (
            len(sizes) > 6
        )
        sign = 1 if sizes[0] > 0 else -1
        return f"together, {'belief' if sign > 0 else 'disbelief'} 1 - {factors} = {measure(sign)}"
    belief, disbelief = measure(1), measure(-1)
    lesser = min(belief, disbelief, key=float)
    arithmetic = f"({belief} - {disbelief}) / (1 - {lesser}) = {show_certainty(combine(sizes))}"
    return f"together, belief {belief} and disbelief {disbelief}: {arithmetic}"
