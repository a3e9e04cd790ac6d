"""Rows that those above leave nothing for, and cases that no row is for."""

from collections.abc import Iterator
from itertools import islice

from expert.authoring.checks.definite import DefiniteCases
from expert.authoring.checks.encoding import AnyCases
from expert.authoring.checks.firing import waits_for_ever
from expert.authoring.checks.formulas import ALL, Overlaps, bits, box_of, example, is_impossible, joined
from expert.authoring.checks.reporting import Finding
from expert.authoring.checks.usage import Usage
from expert.compiler import terms
from expert.compiler.program import Conclusion, Program, Rule, Table

# A long table compares each row with fewer of those above it, so that the work stays in step with its length.
_PAIRS, _LEAST_PER_ROW = 5000, 3
_STEPS, _STEPS_PER_ROW = 20_000, 30


def table_faults(program: Program, usage: Usage, cases: AnyCases) -> Iterator[Finding]:
    for table in usage.tables:
        # A table's gaps lie between its own limits, whatever other rules compare the same values with.
        premises = (rule.premise for rule in (*table.rows, *table.overridden_by))
        definite = DefiniteCases(cases.reach, cases.scales.only_for(premises))
        yield from _shadowed(program, table, cases, definite)
        if not _must_be_complete(table, usage):
            continue
        missed = joined(ALL, [definite.holds(row.premise, False) for row in table.rows])
        exceptions = (definite.holds(each.premise, False) for each in table.rows[0].overridden_by)
        box = example(joined(ALL, [missed, *exceptions]), _STEPS + _STEPS_PER_ROW * len(table.rows))
        if box is not None and (case := definite.describe(box)):
            yield Finding(
                "table-gap",
                table.rows[0].at,
                f"table {table.rows[0].name} has no row {case}",
                "Add a row, with - for anything, or give what it concludes a default.",
            )


def _shadowed(program: Program, table: Table, cases: AnyCases, definite: DefiniteCases) -> Iterator[Finding]:
    rows, outcomes = table.rows, table.outcomes
    overlaps = Overlaps([box_of(definite.holds(row.premise)) for row in rows])
    most = max(_LEAST_PER_ROW, _PAIRS // len(rows))
    stuck = {row for row in rows if waits_for_ever(row, cases.reach)}
    for place, row in enumerate(rows):
        above = list(islice(bits(overlaps.before(place)), most))
        if not above or is_impossible(cases.fires(row)):
            continue
        # A row that concludes something else must fail. One that concludes the same must only not hold.
        opposed = [rows[each] for each in above if outcomes[each] != outcomes[place]]
        opposed = [each for each in opposed if each not in stuck]
        alike = [rows[each] for each in above if outcomes[each] == outcomes[place]]
        turn = [
            cases.holds(row.premise),
            *(cases.holds(each.premise, False) for each in opposed),
            *(cases.holds(each.premise, wanted=False) for each in alike),
        ]
        if is_impossible(joined(ALL, turn)):
            verdict = "can never fire"
        elif _needs_doubt(row, opposed, definite):
            verdict = "can only fire on an uncertain answer"
        else:
            continue
        culprits = f"row {above[0] + 1} is" if len(above) == 1 else "the rows above are"
        yield Finding(
            "shadowed-row",
            row,
            f"{program.label(row)} {verdict}: {culprits} in its way",
            "The first row that holds wins, so put the narrow ones first, or remove this one.",
        )


def _needs_doubt(row: Rule, opposed: list[Rule], definite: DefiniteCases) -> bool:
    turn = [definite.holds(row.premise), *(definite.holds(each.premise, False) for each in opposed)]
    return is_impossible(joined(ALL, turn)) and all(
        _is_plain(part) for each in (row, *opposed) for part in terms.walk(each.premise)
    )


def _is_plain(term: terms.Term) -> bool:
    """Whether it only tests what answers say, so that giving one more could not undo it."""
    if isinstance(term, terms.Is | terms.Read):
        return not term.attribute.concluded and not term.attribute.default
    if isinstance(term, terms.Logic):
        return term.operator in ("and", "or", "not")
    return isinstance(term, terms.Compare | terms.Constant | terms.Truth)


def _must_be_complete(table: Table, usage: Usage) -> bool:
    """Whether it is all there is to choose the value of some attribute."""
    outcomes = [each for row in table.rows for each in usage.outcomes.get(row, ())]
    for attribute in {each.attribute for each in outcomes if isinstance(each, Conclusion)}:
        if None in attribute.slots and not attribute.default and not attribute.ask:
            conclusions = attribute.slots[None].conclusions
            is_evidence = attribute.type == "yes/no" and len({each.cf > 0 for each in conclusions}) == 1
            if not is_evidence and all(
                each.rule.table is table or each.rule in table.rows[0].overridden_by for each in conclusions
            ):
                return True
    return False
