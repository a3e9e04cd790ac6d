"""`verify --against` finds the cases at a changed limit, even behind arithmetic that z3 is not given."""

from pathlib import Path

import pytest

import expert
from expert.authoring.verifying import verify

pytestmark = pytest.mark.slow

POLICIES = Path(__file__).parents[3] / "shared" / "data" / "policy"
LEASE = """
context driver
attribute born of driver: date
attribute points of driver: number 0..12
attribute start: date
attribute price: number 0..
attribute interest: number 0..1
attribute months: number 1..120
attribute wage: number 0..
attribute rating: number 0..1000
attribute owner: yes/no
attribute payment: number = price * interest / 12 / (1 - (1 + interest / 12) ^ -months) + 35
attribute can_pay: yes/no = wage * 0.3 > payment
attribute youngest: number = min(years_between(born, start) for driver)
attribute offer: one of refused, checked, granted
table offers
    | can_pay | owner | rating | youngest | sum(points for driver) | start         | then offer |
    | no      | -     | -      | -        | -                      | -             | refused    |
    | -       | no    | < 417  | -        | -                      | -             | checked    |
    | -       | -     | -      | < 23     | > 7                    | -             | checked    |
    | -       | yes   | -      | -        | -                      | >= 2031-04-06 | checked    |
    | -       | -     | -      | -        | -                      | -             | granted    |
goal offer
"""


def assert_told_apart(text, before, after):
    assert text.count(before) == 1
    old, new = expert.loads(text), expert.loads(text.replace(before, after))
    (verdict,) = verify(new, against=old, seconds=60)
    assert verdict.status == "refuted"
    assert new.run(verdict.case).conclusions != old.run(verdict.case).conclusions
    return verdict.case


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("< 417", "<= 417"),
        ("< 417", "< 418"),
        ("< 23", "<= 23"),
        ("> 7", ">= 7"),
        (">= 2031", "> 2031"),
        ("04-06", "04-07"),
        ("+ 35", "+ 36"),
        ("0.3 >", "0.3 >="),
        ("0.3 >", "0.4 >"),
    ],
)
def test_a_change_of_one_character_is_found(before, after):
    assert_told_apart(LEASE, before, after)


def test_a_limit_in_a_rule_with_variables_is_tried():
    text = """
        attribute load: number
        attribute alarm: yes/no default no
        predicate crane(name, reach: number)
        fact crane(north, 2)
        if load is ?l and crane(_, ?r) and ?r > 1 and ?l > 7318 then alarm
        goal alarm
    """
    assert assert_told_apart(text, "> 7318", ">= 7318") == {"load": 7318}


def test_a_change_that_no_case_reaches_is_not_refuted():
    (verdict,) = verify(expert.loads(LEASE.replace("< 23", "<= 22")), against=expert.loads(LEASE), seconds=1)
    assert verdict.status != "refuted"


@pytest.mark.skipif(not POLICIES.is_dir(), reason="the outside rule bases are absent")
def test_a_score_of_580_tells_two_lending_policies_apart():
    text = (POLICIES / "lending.kb").read_text()
    case = assert_told_apart(text, "< 580        | REFER", "<= 580       | REFER")
    assert case["credit_score"] == 580
