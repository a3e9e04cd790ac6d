"""`whynot`: what keeps a conclusion from holding. It shows only what stands in the way."""

from dataclasses import replace

from expert.compiler import terms
from expert.compiler.holdings import Evidence, Fault
from expert.compiler.program import Attribute, Conclusion, Context, Rule
from expert.compiler.wording import word, word_fact
from expert.engine.answers import word_answer
from expert.engine.case import Instance
from expert.engine.faults import concluded_value, describe
from expert.engine.keys import word_path
from expert.engine.readout import certainty_of, findings
from expert.explain.how import How, condition_line
from expert.explain.scope import MOST_LISTED, Scope, and_more, note
from expert.explanation import Explanation
from expert.operators.certainty import TOLERANCE, neat_one
from expert.operators.codec import Value
from expert.text import show_certainty

_NO_EVIDENCE_AGAINST = (
    "a rule that fails is no evidence against its conclusion: add an `else`, a default or a formula to say no"
)


class WhyNot:
    def __init__(self, pending: list[tuple[Fault, Instance]]) -> None:
        self.pending = pending
        self.how = How()
        self.sections = self.how.sections

    def fact(self, attribute: Attribute, value: Value | None, sign: float, scope: Scope) -> Explanation:
        """Why the value, or with a sign of -1 its negation, does not hold. With no value, why none does."""
        scope = replace(scope, instance=scope.instance.up(attribute.context), own=None)
        key = scope.instance.key(attribute)
        if value is None:
            line = Explanation("fact", f"{key} is unknown", key=key)
        else:
            certainty = sign * certainty_of(scope.state, attribute, value, scope.instance) + 0.0
            line = Explanation(
                "fact", f"{word_fact(attribute, value, sign < 0, key)} does not hold", certainty, key=key
            )
        answers = scope.instance.answers
        if answers.get(attribute) is not None or not (attribute.concluded or attribute.default):
            verb = "answered" if attribute.accepts_answers else "assumed"
            line.detail = (
                f"{verb} {word_answer(answers[attribute])}" if attribute in answers else "not answered"
            )
            line.detail += ", so its rules are not applied" * attribute.concluded
            return line
        identity = "why not", attribute, value, sign, scope.instance
        return self.sections.expand(
            identity, line, scope, lambda scope: self._obstacles(attribute, value, sign, scope)
        )

    def _obstacles(
        self, attribute: Attribute, value: Value | None, sign: float, scope: Scope
    ) -> list[Explanation]:
        state, instance, marks = scope.state, scope.instance, scope.state.plan.marks
        slots = list(attribute.slots.values()) if value is None else [attribute.slot(value)]
        for fault, where in self.pending:
            subject = (
                fault.subject.attribute.slot(fault.subject.value)
                if isinstance(fault.subject, Conclusion)
                else fault.subject
            )
            if where is instance and subject in slots:
                return [
                    note(f"it waits on a fault that an answer may remove: {describe(state, fault, instance)}")
                ]
        if value is not None and (outright := self._outright(attribute, value, sign, scope)):
            return outright

        helping, lines = [], []
        for evidence in (each for slot in slots for each in marks.evidence.get(slot, [])):
            size = neat_one(state.read(evidence.contribution, instance))
            if size and value in (None, concluded_value(state, evidence, instance)):
                lines.append(
                    scope.rule_line(evidence.conclusion.rule, f"it fired, giving {show_certainty(size)}", [])
                )
            elif _could_help(evidence, value, sign):
                helping.append(evidence)
        if lines:
            lines.append(note(f"a conclusion only holds above {show_certainty(scope.program.threshold)}"))
        lines += [self._rule(evidence, sign, scope) for evidence in helping[:MOST_LISTED]]
        lines += and_more(helping, "rules that did not fire")
        if not lines and value is not None:
            lines.append(note(f"no rule concludes {word_fact(attribute, value, sign < 0)}"))
        if sign < 0 and not helping and value is not None and slots[0].conclusions:
            lines.append(note(_NO_EVIDENCE_AGAINST))
        if attribute.accepts_answers:
            lines.append(
                note(
                    "it was answered unknown" if attribute in instance.answers else "it has not been answered"
                )
            )
        return lines

    def _outright(self, attribute: Attribute, value: Value, sign: float, scope: Scope) -> list[Explanation]:
        """The obstacles that make the value's own rules beside the point."""
        slot = attribute.slot(value)
        if gate := slot.gate():
            above = gate.value or ""
            level = scope.program.establish_level(attribute)
            certainty = certainty_of(scope.state, attribute, above, scope.instance)
            if certainty <= level:
                status = "rejected" if certainty < -level else "suspended"
                needed = f"established (above {show_certainty(level - TOLERANCE)})"
                remark = note(f"{value} is only tried once {above} is {needed}, and {above} is {status}")
                holds = certainty > scope.program.level
                return [
                    remark,
                    self.how.fact(attribute, above, scope)
                    if holds
                    else self.fact(attribute, above, 1, scope),
                ]
        if slot.is_grouping:
            kinds = [child.value or "" for child in slot.children]
            kinds = [
                kind
                for kind in kinds
                if sign * certainty_of(scope.state, attribute, kind, scope.instance) <= scope.program.level
            ]
            return [self.fact(attribute, kind, sign, scope) for kind in kinds[:MOST_LISTED]] + and_more(
                kinds, "kinds"
            )
        if slot.value is None and attribute.type != "yes/no" and sign > 0:
            for leader in findings(scope.state, attribute, scope.instance)[:1]:
                if leader.cf == 1:
                    rival = self.how.fact(attribute, leader.value, scope)
                    return [
                        note(f"{attribute.name} has one value, and another is certain"),
                        rival,
                        *self._rows(attribute, value, scope),
                    ]
        return []

    def _rows(self, attribute: Attribute, value: Value, scope: Scope) -> list[Explanation]:
        evidence = scope.state.plan.marks.evidence[attribute.slots[None]]
        idle = [
            each
            for each in evidence
            if each.conclusion.value == value
            and each.conclusion.cf > 0
            and not scope.state.read(each.contribution, scope.instance)
        ]
        return [self._rule(each, 1, scope) for each in idle[:MOST_LISTED]]

    def _rule(self, evidence: Evidence, sign: float, scope: Scope) -> Explanation:
        conclusion = evidence.conclusion
        rule, scope = conclusion.rule, scope.for_rule(conclusion)
        if rule.kind == "default":
            by_rules = any(
                each.cf > scope.program.level
                for each in findings(scope.state, conclusion.attribute, scope.instance)
            )
            cause = "since the rules give a value" if by_rules else "while a table is undecided"
            return scope.rule_line(rule, f"it does not apply {cause}", [])
        if rule.kind == "formula" and conclusion.value is True:
            return scope.rule_line(rule, word(rule.premise), self.lacking(rule.premise, sign, scope))
        if not scope.holds(rule.premise):
            return scope.rule_line(rule, "it did not fire", self.lacking(rule.premise, 1, scope))
        for other in rule.overridden_by:
            if scope.holds(other.premise):
                return scope.rule_line(
                    rule, f"{scope.program.label(other)} overrides it", self.how.held(other.premise, 1, scope)
                )
        if blocked := self._earlier_row(rule, scope):
            return blocked
        expressions = [each for each in (conclusion.expression, conclusion.strength) if each]
        for expression in expressions:
            if not scope.is_known(expression):
                return scope.rule_line(
                    rule, f"{word(expression)} is {scope.shown(expression)}", self._unknown(expression, scope)
                )
        for expression in expressions[:1]:
            return scope.rule_line(
                rule, f"{word(expression)} is {scope.shown(expression)}", self.how.support(expression, scope)
            )
        return scope.rule_line(
            rule, "", self.lacking(conclusion.condition, 1, scope) if conclusion.condition else []
        )

    def _earlier_row(self, rule: Rule, scope: Scope) -> Explanation | None:
        for earlier in rule.table.rows[: rule.row] if rule.table else ():
            assert rule.table
            if scope.holds(earlier.premise):
                return scope.rule_line(
                    rule, f"row {earlier.row + 1} comes first", self.how.held(earlier.premise, 1, scope)
                )
            differs = rule.table.outcomes[earlier.row] != rule.table.outcomes[rule.row]
            if differs and not scope.holds(earlier.premise, -1):
                detail = f"row {earlier.row + 1} comes first, and is undecided"
                return scope.rule_line(rule, detail, self._undecided(earlier.premise, scope))
        return None

    def _undecided(self, premise: terms.Premise, scope: Scope) -> list[Explanation]:
        """Why neither the premise nor its negation holds."""
        lines = self.lacking(premise, 1, scope)
        for part in terms.walk(premise):
            if (
                isinstance(part, terms.Is)
                and part.attribute.concluded
                and scope.instance.context.sees(part.attribute.context)
            ):
                slot = part.attribute.slot(part.value)
                silent = not certainty_of(scope.state, part.attribute, part.value, scope.instance)
                if (
                    silent
                    and slot.conclusions
                    and not any(
                        _could_help(each, part.value, -1) for each in scope.state.plan.marks.evidence[slot]
                    )
                ):
                    return [*lines, note(_NO_EVIDENCE_AGAINST)]
        return lines

    def lacking(self, premise: terms.Premise, sign: float, scope: Scope) -> list[Explanation]:
        """Why the premise, or with a sign of -1 its negation, does not hold."""
        scope = scope.deeper()
        if scope.holds(premise, sign):
            return []
        match premise:
            case terms.Logic("not", [operand]):
                return self.lacking(operand, -sign, scope)
            case terms.Is(attribute, value) if attribute.slot(value) is not scope.own:
                return [self.fact(attribute, value, sign, scope)]
            case terms.Logic("and" | "or", operands):
                return [line for operand in operands for line in self.lacking(operand, sign, scope)]
            case terms.Logic("unless", [first, second]) if not scope.holds(second):
                return self.lacking(first, sign, scope)

        line = condition_line(premise, sign, scope)
        line.text += " does not hold"
        if scope.holds(premise, -sign):
            opposite = self.how.held(premise, -sign, scope)
            is_restated = len(opposite) == 1 and opposite[0].kind == "condition"
            line.children = opposite[0].children if is_restated else opposite
        elif isinstance(premise, terms.Compare):
            line.children = [each for operand in premise.operands for each in self._unknown(operand, scope)]
        elif isinstance(premise, terms.Quantified):
            short = [inner for inner in scope.each(premise.context) if not inner.holds(premise.body, sign)]
            line.children = [
                each for inner in short[:MOST_LISTED] for each in self.lacking(premise.body, sign, inner)
            ]
            line.children += and_more(short, "instances") + _open_list(premise.context, scope)
        elif isinstance(premise, terms.Logic):
            undecided = [
                each for each in premise.operands if not scope.holds(each) and not scope.holds(each, -1)
            ]
            line.children = [each for operand in undecided for each in self._undecided(operand, scope)]
        if (
            isinstance(premise, terms.Known)
            and sign > 0
            and not (scope.own and scope.own.attribute is premise.attribute)
        ):
            line.children = [self.fact(premise.attribute, None, 1, scope)]
        return [line]

    def _unknown(self, expression: terms.Expression, scope: Scope) -> list[Explanation]:
        """Why an expression has no value."""
        scope = scope.deeper()
        if scope.is_known(expression):
            return []
        lines: list[Explanation] = []
        match expression:
            case terms.Read(_, attribute):
                if scope.own and scope.own.attribute is attribute:
                    return [note(f"its other rules leave {attribute.name} unknown")]
                return [self.fact(attribute, None, 1, scope)]
            case terms.When(_, condition, then, otherwise):
                if scope.holds(condition) or scope.holds(condition, -1):
                    return self._unknown(then if scope.holds(condition) else otherwise, scope)
                return self._undecided(condition, scope)
            case terms.Score(premises):
                undecided = [each for each in premises if not scope.holds(each) and not scope.holds(each, -1)]
                return [line for premise in undecided for line in self._undecided(premise, scope)]
            case terms.Aggregate(_, _, context, term, filter_):
                short = [
                    inner
                    for inner in scope.each(context)
                    if not (
                        inner.holds(filter_, -1)
                        or (inner.holds(filter_) and (not term or inner.is_known(term)))
                    )
                ]
                for inner in short[:MOST_LISTED]:
                    lines += (
                        self._unknown(term, inner)
                        if term and inner.holds(filter_)
                        else self._undecided(filter_, inner)
                    )
                lines += and_more(short, "instances") + _open_list(context, scope)
            case terms.Apply(operands=operands):
                lines = [line for operand in operands for line in self._unknown(operand, scope)]
        return lines or [note(f"{word(expression)} is undefined" + _with_values(expression, scope))]


def _with_values(expression: terms.Expression, scope: Scope) -> str:
    return (
        f": {scope.worked(expression)}" if isinstance(expression, terms.Apply) else ", since nothing counts"
    )


def _open_list(context: Context, scope: Scope) -> list[Explanation]:
    if not (found := scope.open_list(context)):
        return []
    parent, inner = found
    following = word_path((*parent.path, (inner, len(parent.of(inner)) + 1)))
    return [note(f"the list of {inner.name} is open: it is not known whether there is a {following}")]


def _could_help(evidence: Evidence, value: Value | None, sign: float) -> bool:
    conclusion = evidence.conclusion
    either_sign = conclusion.strength or (
        conclusion.value is True and (value is None or conclusion.rule.kind == "formula")
    )
    return (value is None or conclusion.value in (None, value)) and bool(
        either_sign or conclusion.cf * sign > 0
    )
