"""Finds the rows of a decision table that earlier rows shadow, and the cases that no row covers."""

from collections.abc import Iterator
from itertools import islice

from expert.authoring.checks.certain_cases import CertainCaseEncoder
from expert.authoring.checks.constraints import (
    ALL,
    OverlapIndex,
    box_of,
    combine,
    find_example,
    is_unsatisfiable,
    set_bits,
)
from expert.authoring.checks.dead_rules import can_never_fail
from expert.authoring.checks.premise_encoder import AnyCaseEncoder
from expert.authoring.checks.reporting import Finding
from expert.authoring.checks.usage import Usage
from expert.compiler.program import terms
from expert.compiler.program.declarations import Conclusion, DecisionTable, Program, Rule
from expert.values import YES_NO

# The longer a table, the fewer earlier rows each row is compared with, so that the work stays linear.
_PAIRS, _LEAST_PER_ROW = 5000, 3
_STEPS, _STEPS_PER_ROW = 20_000, 30


def decision_table_findings(program: Program, usage: Usage, encoder: AnyCaseEncoder) -> Iterator[Finding]:
    for decision_table in usage.decision_tables:
        # Look for gaps between the table's own constants, ignoring those that other rules compare with.
        premises = (rule.premise for rule in (*decision_table.rows, *decision_table.overridden_by))
        certain = CertainCaseEncoder(encoder.bounds, encoder.partitions.only_for(premises))
        yield from _shadowed_rows(program, decision_table, encoder, certain)
        if not _must_be_complete(decision_table, usage):
            continue
        missed = combine(ALL, [certain.holds(row.premise, False) for row in decision_table.rows])
        exceptions = (certain.holds(each.premise, False) for each in decision_table.rows[0].overridden_by)
        box = find_example(
            combine(ALL, [missed, *exceptions]), _STEPS + _STEPS_PER_ROW * len(decision_table.rows)
        )
        if box is not None and (case := certain.describe(box)):
            yield Finding(
                "table-gap",
                decision_table.rows[0].at,
                f"table {decision_table.rows[0].name} has no row {case}",
                "Add a row, with - for anything, or give what it concludes a default.",
            )


def _shadowed_rows(
    program: Program, decision_table: DecisionTable, encoder: AnyCaseEncoder, certain: CertainCaseEncoder
) -> Iterator[Finding]:
    """Yields a finding for each row that earlier rows keep from firing, always or on all certain answers."""
    rows, policy = decision_table.rows, decision_table.policy
    overlaps = OverlapIndex([box_of(certain.holds(row.premise)) for row in rows])
    most = max(_LEAST_PER_ROW, _PAIRS // len(rows))
    stuck = {row for row in rows if can_never_fail(row, encoder.bounds)}
    for place, row in enumerate(rows):
        if not (blockers := policy.blockers(place)):
            continue
        above = list(islice((each for each in set_bits(overlaps.before(place)) if each in blockers), most))
        if not above or is_unsatisfiable(encoder.fires(row)):
            continue
        opposed = [rows[each] for each in above if policy.must_fail(each, place)]
        opposed = [each for each in opposed if each not in stuck]
        alike = [rows[each] for each in above if not policy.must_fail(each, place)]
        conditions = [
            encoder.holds(row.premise),
            *(encoder.holds(each.premise, False) for each in opposed),
            *(encoder.holds(each.premise, wanted=False) for each in alike),
        ]
        if is_unsatisfiable(combine(ALL, conditions)):
            verdict = "can never fire"
        elif _needs_uncertainty(row, opposed, certain):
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


def _needs_uncertainty(row: Rule, opposed: list[Rule], certain: CertainCaseEncoder) -> bool:
    """Whether the row can hold while all the `opposed` rows fail only if some answer is uncertain."""
    conditions = [certain.holds(row.premise), *(certain.holds(each.premise, False) for each in opposed)]
    return is_unsatisfiable(combine(ALL, conditions)) and all(
        _is_plain(part) for each in (row, *opposed) for part in terms.walk(each.premise)
    )


def _is_plain(term: terms.Term) -> bool:
    """Whether the term is an input with no default, a constant, a comparison, `and`, `or` or `not`."""
    if isinstance(term, terms.Is | terms.Read):
        return not term.attribute.concluded and not term.attribute.default
    if isinstance(term, terms.Logic):
        return term.operator in ("and", "or", "not")
    return isinstance(term, terms.Compare | terms.Constant | terms.Truth)


def _must_be_complete(decision_table: DecisionTable, usage: Usage) -> bool:
    """Whether the table is the only source of some attribute's value."""
    outcomes = [each for row in decision_table.rows for each in usage.consequents.get(row, ())]
    for attribute in {each.attribute for each in outcomes if isinstance(each, Conclusion)}:
        if None in attribute.slots and not attribute.default and not attribute.ask:
            conclusions = attribute.slots[None].conclusions
            is_evidence = attribute.type is YES_NO and len({each.cf > 0 for each in conclusions}) == 1
            if not is_evidence and all(
                each.rule.decision_table is decision_table
                or each.rule in decision_table.rows[0].overridden_by
                for each in conclusions
            ):
                return True
    return False
