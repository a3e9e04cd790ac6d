"""Answers the three questions, each of which comes down to whether one formula has a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from expert.authoring.proving import propositional
from expert.authoring.proving.formulas import Formula, Model, is_true
from expert.authoring.proving.reading import FormulaReader, ParsedFormula
from expert.authoring.solving import Deadline, OutOfTime
from expert.errors import ExpertError
from expert.util.extras import require_extra

SECONDS = 10.0
_MOST_TABLE_LETTERS = 5
# For each question, its verdict when there is a model and when there is none.
_VERDICTS = {
    "valid": ("invalid", "valid"),
    "satisfiable": ("satisfiable", "unsatisfiable"),
    "equivalent": ("not equivalent", "equivalent"),
}


@dataclass(frozen=True)
class TruthTable:
    """A truth table. A row has the value of each letter and then of each formula."""

    letters: list[str]
    formulas: list[str]
    rows: list[list[bool]]
    examples: list[int]
    """The indexes of the rows that are examples or counterexamples, as the verdict's model is."""


@dataclass(frozen=True)
class Verdict:
    """The answer to a question of logic, with any example or counterexample. It is true if it `holds`."""

    name: str
    holds: bool
    """Whether it was shown to be valid, satisfiable or equivalent, whichever was asked."""
    model: Model | None = None
    values: tuple[tuple[str, bool], ...] = ()
    """Each formula, with its truth in the model."""
    table: TruthTable | None = None
    reason: str = ""
    """Why it is undecided."""

    def __bool__(self) -> bool:
        return self.holds


def prove(*formulas: str, therefore: str | None = None, seconds: float = SECONDS) -> Verdict:
    """Decides whether the premises entail the conclusion: `therefore`, what follows ∴, or the sole formula.

    >>> prove("p -> q", "not q", therefore="not p").name
    'valid'
    """
    reader = FormulaReader()
    written = _read(reader, formulas)
    premises = [each for each in written if not each.is_conclusion]
    conclusions = [each for each in written if each.is_conclusion]
    if therefore is not None:
        conclusions += reader.read(therefore, "conclusion")
    if not conclusions and len(premises) == 1:
        premises, conclusions = [], premises
    if len(conclusions) != 1:
        raise ExpertError(
            f"an argument has one conclusion, and this has {len(conclusions) or 'none'}. "
            "Give it with --therefore, or after ∴."
        )
    sought = Formula("and", (*(each.formula for each in premises), Formula("not", (conclusions[0].formula,))))
    return _decide("valid", sought, premises + conclusions, reader, seconds)


def satisfiable(*formulas: str, seconds: float = SECONDS) -> Verdict:
    """Decides whether the formulas can all be true together.

    >>> satisfiable("p or q", "not p").model.letters
    {'p': False, 'q': True}
    """
    reader = FormulaReader()
    written = _without_conclusion(_read(reader, formulas))
    sought = Formula("and", tuple(each.formula for each in written))
    return _decide("satisfiable", sought, written, reader, seconds)


def equivalent(*formulas: str, seconds: float = SECONDS) -> Verdict:
    """Decides whether two formulas always have the same value.

    >>> equivalent("p -> q", "q -> p").name
    'not equivalent'
    """
    reader = FormulaReader()
    written = _without_conclusion(_read(reader, formulas))
    if len(written) != 2:
        raise ExpertError(f"equivalence is between two formulas, not {len(written)}")
    sought = Formula("xor", tuple(each.formula for each in written))
    return _decide("equivalent", sought, written, reader, seconds)


def _read(reader: FormulaReader, texts: Iterable[str]) -> list[ParsedFormula]:
    return [each for number, text in enumerate(texts, 1) for each in reader.read(text, f"formula {number}")]


def _without_conclusion(written: list[ParsedFormula]) -> list[ParsedFormula]:
    if any(each.is_conclusion for each in written):
        raise ExpertError("∴ marks the conclusion of an argument, so it has no place in this question")
    return written


def _decide(
    question: str, sought: Formula, written: list[ParsedFormula], reader: FormulaReader, seconds: float
) -> Verdict:
    if not seconds > 0:
        raise ExpertError(f"the time limit must be above 0 seconds, not {seconds:g}")
    find_model = propositional.find_model
    if reader.is_first_order:
        require_extra("prove", "a formula with predicates, quantifiers or =", "z3")
        from expert.authoring.proving import first_order

        find_model = first_order.find_model
    deadline = Deadline(seconds)
    try:
        model = find_model(sought, list(reader.symbols.values()), deadline)
        if model and not is_true(sought, model, deadline):
            return Verdict("undecided", False, reason="The solver's example failed when it was evaluated.")
        values = tuple((each.text, is_true(each.formula, model, deadline)) for each in written if model)
    except OutOfTime as progress:
        reason = f"Neither a proof nor an example was found in {seconds:g} s. {progress}"
        return Verdict("undecided", False, reason=reason.strip())
    name = _VERDICTS[question][model is None]
    return Verdict(name, name == question, model, values, _truth_table(sought, written, reader, deadline))


def _truth_table(
    sought: Formula, written: list[ParsedFormula], reader: FormulaReader, deadline: Deadline
) -> TruthTable | None:
    letters = [symbol.name for symbol in reader.symbols.values()]
    if reader.is_first_order or len(letters) > _MOST_TABLE_LETTERS:
        return None
    truth_table = TruthTable(letters, [each.text for each in written], [], [])
    for index, row in enumerate(product([True, False], repeat=len(letters))):
        model = Model(dict(zip(letters, row, strict=True)))
        truth_table.rows.append([*row, *(is_true(each.formula, model, deadline) for each in written)])
        if is_true(sought, model, deadline):
            truth_table.examples.append(index)
    return truth_table
