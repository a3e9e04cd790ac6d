"""Refuses words such as `null`, which mean "no value" in other languages but would be a text here."""

from expert.compiler.program import terms
from expert.compiler.program.declarations import Attribute, Program
from expert.language.sources import Sources
from expert.language.syntax import Token
from expert.values import TEXT

_NULLS = frozenset(["null", "Null", "NULL"])
# `none` and `Nil` are left alone, and in a cell `None` too, since they are ordinary answers.
_IN_CELLS = _NULLS | {"nil", "nan", "NaN", "undefined", "n/a", "N/A", "#N/A", "?"}
NULL_WORDS = _IN_CELLS | {"None"}


class NullWords:
    """Collects uses of words such as `null`. One is allowed if it is both concluded and tested for."""

    def __init__(self, program: Program, sources: Sources) -> None:
        self._program = program
        self._sources = sources
        self._tested: list[tuple[Attribute | None, Token]] = []
        self._given: list[tuple[Attribute | None, Token, str]] = []

    def note_test(self, subject: Attribute | None, word: Token) -> None:
        """Notes a name, a quoted text or part of a cell that the subject is compared with."""
        if word.text in (_IN_CELLS if word.type == "CELL" else NULL_WORDS):
            self._tested.append((subject, word))

    def note_conclusion(self, attribute: Attribute, word: Token) -> None:
        if word.text in _NULLS and attribute.type is TEXT:
            remedy = f"To leave {attribute.name} unknown, give it nothing (- in a table)."
            self._given.append((attribute, word, remedy))

    def note_branch(self, attribute: Attribute | None, word: Token) -> None:
        """Notes a name that a `when` gives as a text, to the attribute if that is known."""
        if word.text in _NULLS and not (attribute and attribute.values):
            remedy = "To leave a value unknown, write a rule for the other case alone, in place of `when`."
            self._given.append((attribute, word, remedy))

    def report(self) -> None:
        """Reports the words that are only tested for or only given, once all the rules are checked."""
        given = {subject: self._given_to(subject) for subject in {each for each, _ in self._tested}}
        for subject, word in self._tested:
            if word.type != "STRING" and word.text not in given[subject]:
                test = f"`{subject.name if subject else 'x'} is unknown`, or `is known`"
                test = "`unknown`, `known`, or - for anything" if word.type == "CELL" else test
                self._report(word, f"To test for a missing value, write {test}.")
        tested = {(subject, word.text) for subject, word in self._tested}
        tested |= {(None, text) for _, text in tested}
        for attribute, word, remedy in self._given:
            if (attribute, word.text) not in tested:
                self._report(word, remedy)

    def _report(self, word: Token, remedy: str) -> None:
        message = f"{word.text} would be read as a text, not as a missing value"
        self._sources.report(word.at, message, f'{remedy} For the text, write "{word.text}".')

    def _given_to(self, subject: Attribute | None) -> set[object]:
        """Returns the constants that `subject` may be given, or for None, any attribute or predicate."""
        program = self._program
        values: set[object] = set()
        expressions: list[terms.Term] = []
        for attribute in [subject] if subject else program.attributes.values():
            values.update(attribute.values.values())
            conclusions = [each for slot in attribute.slots.values() for each in slot.conclusions]
            for each in filter(None, [*conclusions, attribute.default]):
                values.add(each.value)
                expressions += filter(None, [each.expression])
        if subject and expressions:  # An expression may copy any other value.
            return self._given_to(None)
        for predicate in () if subject else program.predicates.values():
            values.update(value for row, _, _ in predicate.static_facts for value in row)
            expressions += (each for rule in predicate.derivations for each in rule.arguments)
        parts = (part for each in expressions for part in terms.walk(each))
        return values | {part.value for part in parts if isinstance(part, terms.Constant)}
