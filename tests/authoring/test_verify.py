"""`verify` against trying every case, and on knowledge bases whose verdicts are plain."""

import json
import math
import os
import re
from itertools import combinations, product
from random import Random

import pytest

import expert
from expert.authoring.verifying.values import ValueScript
from expert.engine.compiled import compiled_kb
from tests.support.helpers import flags
from tests.support.rules.generate import Generator
from tests.support.rules.model import statements

pytest.importorskip("z3")
from expert.authoring.verifying import verify
from expert.authoring.verifying.answer_space import AnswerSpace
from expert.authoring.verifying.verifier import Verifier
from expert.util import switches
from expert.values import show_value

SEEDS = int(os.environ.get("EXPERT_EXAMPLES", "8"))
GRANT = """
attribute age: number 0..120
attribute resident: yes/no
attribute eligible: yes/no
if age >= 18 and resident then eligible else not eligible
"""


@pytest.fixture
def solver_alone(monkeypatch):
    """So that running cases cannot cover for a fault in the translation."""
    monkeypatch.setattr(AnswerSpace, "every_case", lambda self: None)
    monkeypatch.setattr(switches, "RANDOM_CASES", 0)


def statuses(text, **options):
    return [each.status for each in verify(expert.loads(text), **options)]


def small_model(seed):
    """A random knowledge base, and all its cases with the numbers that its rules tell apart."""
    random = Random(seed)
    while True:
        generator = Generator(random)
        generator.contexts = [""]
        model = generator.model()
        columns = {}
        for each in (each for each in model.attributes if each.is_input or each.ask):
            subsets = [list(some) for size in range(4) for some in combinations(each.values, size)]
            by_type = {"yes/no": [True, False], "number": range(6), "any of": subsets}
            columns[each.name] = [*by_type.get(each.type, each.values), None]
        if math.prod(map(len, columns.values())) < 6000:
            cases = product(*columns.values())
            return model, dict(zip(columns, map(list, zip(*cases, strict=True)), strict=True))


def outcomes(kb, columns):
    """For each case, None if it fails, or else the cells of the goals."""
    table = kb.run_table(columns)
    cells = [list(map(str, table[name])) for name in table if name.split(".")[0].split("_")[0] in kb.goals]
    return [
        None if error else row for error, row in zip(table["error"], zip(*cells, strict=True), strict=True)
    ]


def run(kb, case):
    try:
        return kb.run(case)
    except (expert.Contradiction, expert.RuleError):
        return None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_solver_agrees_with_trying_every_case(seed, solver_alone):
    model, columns = small_model(seed)
    text = "\n".join(statements(model))
    kb = expert.loads(text)
    consistent, *goals = verify(kb, seconds=60)
    tried = outcomes(kb, columns)
    if None in tried:
        assert consistent.status == "refuted" or consistent.not_encoded
    if consistent.case:
        assert run(kb, consistent.case) is None

    cases = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    results = [each for case in cases if None not in case.values() and (each := run(kb, case))]
    for goal, verdict in zip(model.goals, goals, strict=True):

        def is_open(result, goal=goal):
            ruled_out = all(
                result.certainty(goal.name, each) < -model.threshold - 1e-9 for each in goal.values
            )
            return result.best(goal.name) is None and not (goal.type == "any of" and ruled_out)

        if any(map(is_open, results)):
            assert verdict.status == "refuted" or verdict.not_encoded
        if verdict.case:
            assert is_open(run(kb, verdict.case))

    lines = text.split("\n")
    rules = [line for line in lines if re.match(r"rule \w+:.*then", line)]
    changed = Random(seed).choice(rules or [""])
    old = expert.loads(text.replace(changed, changed.replace(": if ", ": if x0 and ", 1)))
    (verdict,) = verify(kb, against=old, seconds=60)
    if outcomes(old, columns) != tried:
        assert verdict.status == "refuted" or verdict.not_encoded
    if verdict.case:
        new_result, old_result = (run(each, verdict.case) for each in (kb, old))
        assert (new_result and new_result.conclusions) != (old_result and old_result.conclusions)
    (itself,) = verify(kb, against=expert.loads(f'title "another" {text}'), seconds=60)
    assert itself.status == "proved" or itself.not_encoded


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_a_case_shows_is_never_proved_impossible(seed, solver_alone, monkeypatch):
    """With no case to refute it, and with stand-ins for nearly all evidence and for lists."""
    monkeypatch.setattr(Verifier, "_candidates", lambda *_: [])
    monkeypatch.setattr("expert.authoring.verifying.verifier._INSTANCE_COUNTS", [1])
    monkeypatch.setattr(switches, "MOST_COMBINATIONS", 4)
    random = Random(seed)
    kb = expert.loads("\n".join(statements(Generator(random).model())))
    answers, denials = AnswerSpace(ValueScript(), [compiled_kb(kb)]), set()
    for result in filter(None, (run(kb, answers.random_case(random)) for _ in range(6))):
        for key, found in {} if result.pending else result.conclusions.items():
            for value, cf in found[:1]:
                fact = f"{key.split('.')[-1]} is {show_value(value)}"
                denials.add(f"certainty({fact}) not in {cf - 1e-6:.9f}..{cf + 1e-6:.9f}")
    verdicts = verify(kb, that=sorted(denials)[:4] or "1 > 2", seconds=2)
    assert [each.claim for each in verdicts if each.status == "proved"] == []


PARTS = "context part attribute w of part: number 0..9 attribute bad of part: yes/no\n"
COIN = """attribute t: text attribute side: one of heads, tails attribute x: number 0..1
model m: bayes_net toss = [heads: 0.5, tails: 0.5]\n"""


@pytest.mark.parametrize(
    ("text", "premise", "is_proved"),
    [
        (PARTS, "count(part) >= 0 and sum(w for part) >= 0", True),
        (PARTS, "exists part (bad) implies count(part where bad) >= 1", True),
        (PARTS, "exists part implies max(w for part) >= min(w for part)", True),
        (PARTS, "forall part (bad) implies unproven exists part (not bad)", True),
        (PARTS, "forall part (bad) implies exists part (bad)", False),
        (PARTS, "sum(w for part) < 1000", False),
        (PARTS, "count(part where bad) != 50", False),
        (PARTS, f"not ({' and '.join(f'exists part (w = {n})' for n in range(6))})", False),
        (COIN, "P(m.toss is heads) in 0..1", True),
        (COIN, "P(m.toss is heads) > 0.6 implies P(m.toss is tails) < 0.6", True),
        (COIN, "P(m.toss is heads) > 0.4 implies P(m.toss is tails) < 0.5", False),
        (COIN, 'starts_with(t, "a") or not starts_with(t, "a")', True),
        (COIN, 'not starts_with(t, "abc") or t = "abc"', False),
        (COIN, 'text(x) + "b" != t', False),
        (COIN, 'side + "b" != t', False),
    ],
)
def test_claims_about_lists_models_and_texts(text, premise, is_proved, monkeypatch):
    monkeypatch.setattr(Verifier, "_refuted", lambda *_: None)
    assert (statuses(text, that=premise) == ["proved"]) == is_proved


@pytest.mark.parametrize(
    ("rules", "is_proved"),
    [
        ("if t is ?x and ?n = count(?y where p(?x, ?y)) then n is ?n", True),
        ("if t is ?x and p(?x, ?y) then n is ?y", False),
        ("if t is ?x and ?n = count(?y where p(?x, ?y)) then small is ?n", False),
        ("if t is ?x then not p(?x, 2)", False),
        ("if t is ?x and p(?x, ?y) and floor(?y / 3 * 3e30) > 0 then f", False),
        ("if t is known and listed(?x) then side is ?x cf 0.5", True),
        ("if t is known and (listed(?x) or p(?x, 1)) then side is ?x cf 0.5", False),
        ("if t is known and unproven listed(?x) and p(?x, 1) then side is ?x cf 0.5", False),
        ("if t is ?x and p(?x, 1) then f  if t is ?x and p(?x, 2) then not f", False),
        ("if t is ?x and p(?x, 1) then f  if t is known and unproven f then n is 1", True),
    ],
)
def test_consistency_with_predicates(rules, is_proved, monkeypatch):
    monkeypatch.setattr(Verifier, "_refuted", lambda *_: None)
    head = """attribute t: text attribute n: number attribute small: number 0..1 attribute f: yes/no
        attribute side: one of u, v predicate listed(x: side) fact listed(u)
        predicate p(a, b: number) fact p(a, 1) fact p(a, 2)\n"""
    assert (statuses(head + rules)[0] == "proved") == is_proved


@pytest.mark.slow
@pytest.mark.parametrize(("emission", "status"), [("[0.9, 0.1]", "proved"), ("[1, 0]", "refuted")])
def test_a_model_is_consistent_if_it_rules_nothing_out(emission, status):
    text = f"""attribute seen: series of x, y model m: hmm states = [a, b] start = [1, 0]
        transition = [[0.5, 0.5], [0.5, 0.5]] emission = [{emission}, [0.5, 0.5]] given observations = seen"""
    assert statuses(text) == [status]


@pytest.mark.slow
def test_versions_that_differ_in_layout_agree_whatever_they_hold():
    text = expert.examples()["tank"].read_text(encoding="utf-8")
    old = expert.loads(text)
    assert statuses("# A comment\n" + text.replace("\n    ", "\n\t"), against=old) == ["proved"]
    assert statuses(text.replace("[[400]]", "[[401]]"), against=old, seconds=1) != ["proved"]


@pytest.mark.parametrize(
    ("premise", "status"),
    [
        ("age < 18 implies unproven eligible", "proved"),
        ("age <= 18 implies unproven eligible", "refuted"),
        ("age >= 18 implies eligible", "refuted"),
        ("age + 1 > 20 and resident implies eligible", "proved"),
        ("round(age / 2) * 3 < 181", "proved"),
        ("floor(age) * 2 != 74", "refuted"),
        ("round(age, 1) < 120.1", "proved"),
        ("round(age, 1) != 3.7", "refuted"),
        ("sin(age) < 2", "undecided"),
    ],
)
def test_properties(premise, status, solver_alone):
    assert statuses(GRANT, that=premise) == [status]


def test_a_gap_between_whole_numbers_is_found(solver_alone):
    text = "attribute x: number\nattribute y: number\nif x <= 4 then y is 1\nif x >= 5 then y is x\n"
    consistent, concludes = verify(expert.loads(text))
    assert consistent.status == "proved"
    assert 4 < concludes.case["x"] < 5


def test_texts_are_compared_across_versions_by_their_spelling(solver_alone):
    head = "attribute a: text\nattribute b: text\n"
    rules = ['if a = "x" then b is "p"\n', 'if a = "y" then b is "q"\n']
    old = expert.loads(head + rules[1] + rules[0])
    assert statuses(head + "".join(rules), against=old) == ["proved"]
    assert statuses(head + "".join(rules).replace('"q"', '"r"'), against=old) == ["refuted"]


@pytest.mark.slow
def test_advice_for_one_list_is_not_advice_for_another():
    head = "context a context b attribute x of a: yes/no attribute y of b: yes/no\n"
    new, old = (head + f'if {name} is known or {name} is unknown then advise "Look."' for name in "xy")
    assert expert.loads(new).run({"a": [{}], "b": []}).advice == ["Look."]
    assert expert.loads(old).run({"a": [{}], "b": []}).advice == []
    assert statuses(new, against=expert.loads(old), seconds=0.5) != ["proved"]


def test_a_case_only_says_unknown_where_that_matters():
    text = GRANT + "attribute spare: yes/no\nif age > 99 then eligible\n"
    assert verify(expert.loads(text), that="age != 7")[0].case == {"age": 7}
    text = flags("a b c spare") + "if a and b is unknown then c\nif a then not c\ngoal c"
    assert verify(expert.loads(text))[0].case == {"a": True, "b": None}


def test_advice_is_part_of_a_version(solver_alone):
    old = expert.loads(GRANT + 'if age > 70 then advise "Ask about {age}."')
    (verdict,) = verify(expert.loads(GRANT + 'if age >= 70 then advise "Ask about {age}."'), against=old)
    assert verdict.case["age"] == 70


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "premise", "gap"),
    [
        ("context part\nattribute n: number = count(part)", "n < 9", "instances of part"),
        ("attribute t: text", "length(t) < 99", "the function length"),
        ("predicate p(x)\nfact p(a)", "unproven p(b)", "predicates"),
        ("attribute x: number\nfunction f(x: number): number", "f(x) = 1", "host function f"),
    ],
)
def test_what_is_not_encoded_is_named_and_never_proved(text, premise, gap):
    kb = expert.loads(text, functions={"f": lambda x: 1} if "function" in text else {})
    (verdict,) = verify(kb, that=premise)
    assert verdict.status == "undecided"
    assert gap in " ".join(verdict.not_encoded)


def test_a_case_with_instances_is_found(solver_alone):
    kb = expert.loads("context part\nattribute w of part: number 0..9\nattribute n: number = sum(w for part)")
    (verdict,) = verify(kb, that="n != 17")
    assert kb.run(verdict.case).best("n") == 17


@pytest.mark.slow
def test_a_model_with_few_cases_is_settled_by_running_them():
    verdict = verify(expert.load("chest"))[0]
    assert (verdict.status, verdict.detail.endswith("by running each case")) == ("proved", True)


def test_the_time_limit_ends_in_undecided():
    verdicts = verify(expert.loads(GRANT), that="age < 200", seconds=1e-9)
    assert [(each.status, each.detail) for each in verdicts] == [("undecided", "the time limit was reached")]


def test_the_command(command, tmp_path):
    (path := tmp_path / "grant.kb").write_text(GRANT)
    assert command("verify", str(path)).status == 0
    refuted = command("verify", str(path), "--that", "age < 100", "--json")
    assert refuted.status == 1
    assert json.loads(refuted.out)["verdicts"][0]["case"]["age"] >= 100
    misspelt = command("verify", str(path), "--that", "resident and agee < 3")
    assert (misspelt.status, misspelt.err.count("<property>:1:14: error")) == (2, 1)
