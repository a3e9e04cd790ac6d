"""`verify` proves what fractions give, and nothing that the engine's digits can break."""

import math
import os
from fractions import Fraction
from random import Random

import pytest

import expert

pytest.importorskip("z3")
from expert.authoring.verifying import verify
from expert.authoring.verifying.verifier import Verifier
from expert.util import switches

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("EXPERT_EXAMPLES", "8"))
HEAD = """attribute x: number 0..1000000 attribute y: number 0..1000000 attribute z: number attribute d: date
    attribute a: yes/no attribute third: number if a then third is 1 / 3 else third is 2 / 3\n"""


@pytest.fixture(autouse=True)
def solver_alone(monkeypatch):
    monkeypatch.setattr(switches, "RANDOM_CASES", 0)


def half_away(number, places=0):
    size = math.floor(abs(number) * 10**places + Fraction(1, 2))
    return Fraction(size if number > 0 else -size, 10**places)


FUNCTIONS = {
    "({})": lambda v: v,
    "floor({})": math.floor,
    "ceil({})": math.ceil,
    "round({})": half_away,
    "round({}, 1)": lambda v: half_away(v, 1),
    "mod({}, 0.3)": lambda v: v % Fraction(3, 10),
    "mod({}, -2)": lambda v: v % -2,
    "min(abs({}), 1.5)": lambda v: min(abs(v), Fraction(3, 2)),
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_verdicts_at_and_beside_a_boundary_are_those_of_fractions(seed):
    random = Random(seed)
    pattern, function = [*FUNCTIONS.items()][seed % len(FUNCTIONS)]
    parts, start, rate = random.choice([3, 12, 52]), random.choice([7, 1750]), random.choice(["0.05", "0.25"])
    formula = pattern.format(f"(x / {parts} - {start}) * {rate}")
    boundary = (Fraction(random.choice(["-1.5", "-0.15", "0", "0.6", "2"])) / Fraction(rate) + start) * parts
    points = [boundary + Fraction(step, 100) for step in (-1, 0, 1)]
    values = [Fraction(function((x / parts - start) * Fraction(rate))) for x in points]
    kb = expert.loads("attribute x: number")
    among = " or ".join(f"x = {float(each)}" for each in points)
    truths = {}
    for sign, holds in [("<=", Fraction.__le__), (">=", Fraction.__ge__), ("=", Fraction.__eq__)]:
        claim = f"({among}) implies {formula} {sign} {float(values[1])}"
        truths[claim] = "proved" if all(holds(each, values[1]) for each in values) else "refuted"
    assert {each.claim: each.status for each in verify(kb, that=[*truths], seconds=60)} == truths


@pytest.mark.parametrize(
    "claim",
    [
        "x / 3 * 3 = x",
        "z < 12584 iff z / 52 < 242",
        "x > y iff x - y > 0",
        "x >= 21400 implies floor((x / 12 - 1750) * 0.06) >= 2",
        "max(0, x - 1000) * 0.2 + (x - max(0, x - 1000) * 0.2) = x",
        "min(x * 0.2 + y / 3, z) <= z",
        "mod(x, 0.1) >= 0 and mod(x, 7) < 7",
        "round(-x) = -round(x)",
        "third * 3 = 1 or third * 3 = 2",
        "a implies x * third * 3 = x",
        "x * y >= 0",
        "d < 2100-01-01 implies d + 30 - d = 30",
        "year(d) < 2020 iff year(d) <= 2019",
        "unproven sqrt(x) > 10 or sqrt(x) > 5",
    ],
)
def test_what_holds_with_no_margin_is_proved(claim):
    assert [each.status for each in verify(expert.loads(HEAD), that=claim, seconds=60)] == ["proved"]


@pytest.mark.parametrize(
    ("claim", "case"),
    [
        ("y > 0 implies x / 3 + y > x / 3", {"x": 1, "y": 1e-40}),
        ("x / 3 + y - x / 3 = y", {"x": 1, "y": 1e-40}),
        ("y > 0 implies floor(x / 3 * 3 - y) < x", {"x": 1, "y": 1e-40}),
        ("x > 0 and y > 0 implies x * y * x * y > 0", {"x": 1e-100, "y": 1e-100}),
        ("x > 1 implies sqrt(2) * x > sqrt(2)", {"x": 1.00000000000001}),
        ("x > 0 implies sqrt(y) + x > sqrt(y)", {"x": 1e-20, "y": 2}),
        ("third != 0.333333333333333 implies x < 0 or third * 3 != 1", {"a": True, "x": 0}),
    ],
)
def test_what_the_engine_can_break_is_not_proved(claim, case, monkeypatch):
    assert expert.loads(f"{HEAD}attribute holds: yes/no = {claim}").run(case).certainty("holds") == -1
    monkeypatch.setattr(Verifier, "_candidates", lambda *_: [])
    assert [each.status for each in verify(expert.loads(HEAD), that=claim)] == ["undecided"]


@pytest.mark.parametrize(
    ("formula", "case"),
    [
        ("floor(z * z * z / 3 * 3)", {"z": 123456789012.3}),
        ("mod(z * z, 0.7)", {"z": 12345678901234.5}),
        ("floor((x / 3) ^ 9 * 19683)", {"x": 1001}),
        ("floor(third * 3e30)", {"a": True}),
    ],
)
def test_a_rounding_that_may_be_unsettled_is_not_proved_free_of_errors(formula, case, monkeypatch):
    kb = expert.loads(f"{HEAD}attribute n: number = {formula} goal n")
    with pytest.raises(expert.RuleError):
        kb.run(case)
    monkeypatch.setattr(Verifier, "_candidates", lambda *_: [])
    monkeypatch.setattr("expert.authoring.verifying.Concludes.trivial_proof", lambda _: "not in question")
    assert verify(kb)[0].status == "undecided"


@pytest.mark.parametrize(
    "rules",
    [
        "attribute n: number = round(z * 0.15 / 12, 2)",
        "attribute n: number = round(x * y, 2)",
        "context m attribute w of m: number 0..1e6 attribute n: number = round(sum(w for m) / 12, 2)",
        "attribute n: number = round(sqrt(x) * 3, 2)",
        "attribute n: number if x <= 100 then n is x * 0.1 if x >= 100 then n is 10 + (x - 100) * 0.2",
    ],
)
def test_ordinary_amounts_cause_no_error(rules):
    assert verify(expert.loads(f"{HEAD}{rules} goal n"), seconds=60)[0].status == "proved"


def test_a_formula_agrees_with_its_rearrangement():
    old, new = (
        expert.loads(f"{HEAD}attribute n: number = {each} goal n")
        for each in ("floor((x / 12 - 1750) * 0.06)", "floor((x - 21000) / 200)")
    )
    assert [each.status for each in verify(new, against=old, seconds=60)] == ["proved"]
