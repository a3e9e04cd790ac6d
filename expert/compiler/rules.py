"""Checks rules, formulas and defaults, and files each conclusion with its slot."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from expert.compiler import terms
from expert.compiler.declarations import report_repeat
from expert.compiler.expressions import Typer, negate, truth_of
from expert.compiler.names import INVALID, Names, Used
from expert.compiler.program import LISTED_TYPES, Advice, Attribute, Conclusion, Context, Rule
from expert.compiler.terms import TRUE, Compare, Constant, Expression
from expert.compiler.wording import word_range
from expert.language import syntax
from expert.language.syntax import Token
from expert.text import fold, listing, show_value


class RuleChecker:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.program = names.program
        self.report = names.report
        self.typer = Typer(names)
        self._order = count()
        self._named: dict[str, list[Rule]] = {}
        self._scopes: dict[Rule, set[Context]] = {}
        self._overrides: list[tuple[Rule, Used, Token]] = []

    def rule(self, statement: syntax.Rule) -> None:
        name, reason = statement.name, statement.reason
        heading = name.text if name else None, reason.text if reason else None
        premise = self.typer.premise(statement.premise)
        used = self.names.take_used()
        halves = [Rule("rule", *heading, premise, statement.at, statement.end)]
        self.conclude(halves[0], statement.conclusions, used)
        if statement.otherwise:
            halves.append(Rule("else", *heading, negate(premise), statement.at, statement.end))
            self.conclude(halves[1], statement.otherwise, used)
        self.register(name, halves)
        self._overrides += [(halves[0], used, target) for target in statement.overrides]

    def register(self, name: Token | None, rules: list[Rule]) -> None:
        self.program.rules += rules
        if name and rules and (earlier := self._named.setdefault(fold(name.text), rules)) is not rules:
            report_repeat(self.names, name, "the rule name", earlier[0].at)

    def stop(self, statement: syntax.Stop) -> None:
        rule = Rule("stop", None, None, self.typer.premise(statement.premise), statement.at, statement.end)
        used = self.names.take_used()
        context = self.names.deepest(used)
        self.names.require_visible(used, context)
        self.program.stops.append((rule, context))

    def definitions(self, statement: syntax.Attribute) -> None:
        """The attribute's formula and default."""
        attribute = self.names.find(statement.name)
        if not attribute or attribute.at != statement.name.at:
            return
        for option in statement.options:
            if option.name in ("=", "default") and option.value:
                kind = "formula" if option.name == "=" else "default"
                rule = Rule(kind, attribute.name, None, TRUE, statement.at, statement.end)
                written = syntax.Conclusion(statement.name, option.value, False, option.strength)
                (self._formula if option.name == "=" else self._default)(rule, attribute, written, option.at)

    def _formula(self, rule: Rule, attribute: Attribute, written: syntax.Conclusion, at: int) -> None:
        if attribute.type in ("any of", "hierarchy", "series"):
            self.report(at, f"a formula gives one value, and {attribute.name} can have several", "Use rules.")
            return
        attribute.formula = rule
        if attribute.type == "yes/no" and written.value:
            rule.premise = self.typer.premise(written.value)
            self._file([Conclusion(rule, attribute, True, 1.0)])
        else:
            self._file(self._conclusions(rule, attribute, written))
        self.names.require_visible(self.names.take_used(), attribute.context)

    def _default(self, rule: Rule, attribute: Attribute, written: syntax.Conclusion, at: int) -> None:
        assert isinstance(written.value, Token)
        if attribute.type in ("yes/no", "text", *LISTED_TYPES) and written.value.type == "NAME":
            written.value = Token("STRING", written.value.text, written.value.at)
        found = self._conclusions(rule, attribute, written)
        self.names.take_used()
        if found and (found[0].value is None or found[0].strength):
            self.report(at, "a default is a plain value with a plain cf", "For anything else, write a rule.")
        elif found and attribute.type == "hierarchy":
            slot = attribute.slot(found[0].value)
            if slot.children or slot.value in attribute.parents:
                hint = "Add a node for it at the top, such as `other`."
                self.report(at, "a hierarchy's default must be a node with nothing above or below it", hint)
                return
        attribute.default = found[0] if found else None

    def conclude(self, rule: Rule, written: list[syntax.Conclusion], used: Used) -> None:
        """`used` is what the rule's premise reads from contexts."""
        for conclusion in written:
            if conclusion.subject.type == "STRING":
                context = self._advice(rule, conclusion, used)
            elif attribute := self.names.attribute(conclusion.subject):
                context = attribute.context
                if attribute.formula:
                    hint = "Remove its formula, or fold this case into it with when(…)."
                    self.report(conclusion.subject.at, f"{attribute.name} is defined by a formula", hint)
                else:
                    self._file(self._conclusions(rule, attribute, conclusion))
            else:
                continue
            if len(self.program.contexts) > 1:
                self.names.require_visible(used + self.names.take_used(), context)
                self._scopes.setdefault(rule, set()).add(context)

    def _advice(self, rule: Rule, written: syntax.Conclusion, used: Used) -> Context:
        text = self.names.template(written.subject)
        cf, strength = self._strength(written.strength)
        if written.strength and (strength or cf <= 0):
            self.report(written.strength.at, "advice takes a plain cf above 0", "It orders the advice.")
        context = self.names.deepest(used + self.names.used)
        self.program.advice.append(Advice(rule, text, context, cf, next(self._order)))
        return context

    def _file(self, conclusions: list[Conclusion]) -> None:
        order = next(self._order)
        for conclusion in conclusions:
            conclusion.order = order
            conclusion.attribute.concluded = True
            conclusion.attribute.slot(conclusion.value).conclusions.append(conclusion)

    def _strength(self, written: syntax.Expression | None) -> tuple[float, Expression | None]:
        if written is None:
            return 1.0, None
        if isinstance(written, Token) and written.type == "NUMERAL":
            return self.names.number(written, -1, 1, "a cf"), None
        strength = self.typer.typed(written, "number", "a cf")
        return 1.0, None if strength is INVALID else strength

    def _conclusions(self, rule: Rule, attribute: Attribute, written: syntax.Conclusion) -> list[Conclusion]:
        """What one conclusion as written comes to: none after a fault, several if its value may vary."""
        cf, strength = self._strength(written.strength)
        if written.negated:
            cf = -cf
        value, name = written.value, attribute.name
        if attribute.type == "yes/no":
            truth = True if value is None else None if self.typer.attribute_in(value) else truth_of(value)
            if truth is not None:
                return [Conclusion(rule, attribute, True, cf if truth else -cf, None, strength)]
            assert value
            if isinstance(value, Token) and not self.typer.attribute_in(value):
                self.report(value.at, f"{value.text} is not a value of {name}", "Use yes or no.")
                return []
            premise = self.typer.premise(value)
            sides = [(cf, premise), (-cf, negate(premise))]
            return [Conclusion(rule, attribute, True, cf, None, strength, side) for cf, side in sides]
        if attribute.type == "series":
            self.report(
                written.subject.at, f"{name} is a series, which only answers can give", "Remove this."
            )
            return []
        if value is None:
            self.report(written.subject.at, f"{name} is not a yes/no attribute", f"Write: {name} is VALUE")
            return []

        listed = attribute.type in LISTED_TYPES
        expression = self.typer.typed(value, "text" if listed else attribute.type, name, attribute)
        if expression is INVALID:
            return []
        if isinstance(expression, Constant):
            if (
                isinstance(expression.value, float)
                and not attribute.low <= expression.value <= attribute.high
            ):
                self.report(
                    value.at,
                    f"{name} cannot be {show_value(expression.value)}",
                    f"Use {word_range(attribute.low, attribute.high)}.",
                )
            return [Conclusion(rule, attribute, expression.value, cf, None, strength)]
        if not listed:
            return [Conclusion(rule, attribute, None, cf, expression, strength)]
        return self._by_value(
            Conclusion(rule, attribute, None, cf, expression, strength), expression, value.at
        )

    def _by_value(self, general: Conclusion, expression: Expression, at: int) -> list[Conclusion]:
        """One conclusion for each listed value that the expression may give."""
        attribute = general.attribute
        spellings = list(_spellings(expression))
        texts = dict.fromkeys(text for text in spellings if text is not None)
        if strays := [text for text in texts if fold(text) not in attribute.values]:
            message = f"this can be {listing(strays)}, which {attribute.name} cannot"
            self.report(at, message, f"Add the value to {attribute.name}, or write a rule for each value.")
            return []
        if None in spellings:
            texts |= dict.fromkeys(attribute.values.values())
        conclusions = [
            replace(
                general,
                value=attribute.values[fold(text)],
                condition=Compare("=", (expression, Constant("text", text))),
            )
            for text in texts
        ]
        conclusions[0].may_stray = None in spellings
        return conclusions

    def link_overrides(self) -> None:
        for rule, used, name in self._overrides:
            targets = self._named.get(fold(name.text))
            if not targets:
                if fold(name.text) not in self.names.broken:
                    known = [rules[0].name or "" for rules in self._named.values()]
                    hint = "Give the other rule this name."
                    self.program.sources.report_unknown(
                        name.at, f"there is no rule {name.text}", name.text, known, hint
                    )
            elif rule in targets:
                self.report(
                    name.at, "a rule cannot override itself", "Name the rule that it is an exception to."
                )
            else:
                for target in targets:
                    target.overridden_by.append(rule)
                    for scope in self._scopes.get(target, ()):
                        self.names.require_visible(used, scope)


def _spellings(expression: Expression) -> Iterator[str | None]:
    """The texts that an expression may give, with None for any text at all."""
    match expression:
        case Constant(_, str(text)):
            yield text
        case terms.When():
            yield from _spellings(expression.then)
            yield from _spellings(expression.otherwise)
        case terms.Read(_, source) if source.values:
            yield from source.values.values()
        case _:
            yield None
