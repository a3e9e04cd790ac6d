"""`expert prove`, against textbook verdicts and enumeration."""

import json
import random
import shlex
import sys
from itertools import combinations, product

import pytest

import expert
from expert.authoring.proving import Model, equivalent, prove, satisfiable
from tests.support.helpers import ROOT

BOYS = "∃x (boy(x) ∧ plays(x, football)) ∴ ∀x (boy(x) → plays(x, football))"
PYTHON = {
    "and": "({} and {})",
    "or": "({} or {})",
    "->": "({} <= {})",
    "<->": "({} == {})",
    "xor": "({} != {})",
}


@pytest.fixture
def z3():
    return pytest.importorskip("z3")


@pytest.fixture
def no_z3(monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)


def test_affirming_the_consequent_is_invalid(no_z3):
    verdict = prove("p → q, q ∴ p")
    assert (verdict.name, verdict.model.letters) == ("invalid", {"p": False, "q": True})


@pytest.mark.parametrize(
    "text",
    [
        "p → q, ¬q ∴ ¬p",
        "p → q, q → r ∴ p → r",
        "p ↔ q ∴ (p ∧ q) ∨ (¬p ∧ ¬q)",
        "∴ p∨¬P",
        "p∴p # same",
        "p, ¬p ∴ q",
        "true",
        "no -> p",
        "p -> q -> p",
    ],
)
def test_valid_arguments_of_letters(text, no_z3):
    assert prove(text).name == "valid"


@pytest.mark.parametrize(
    "text",
    [
        "∀x (philosopher(x) → scholar(x)), philosopher(socrates) ∴ scholar(socrates)",
        "∃x (drinks(x) → ∀y (drinks(y)))",
        "forall ?x, ?y (r(?x, ?y)), a = b ∴ r(f(a), b) and f(a) = f(b)",
        "∃y (∀x (r(x, y))) ∴ ∀x (∃y (r(x, y)))",
    ],
)
def test_valid_first_order_arguments(text, z3):
    assert prove(text).name == "valid"


def test_one_boy_does_not_speak_for_all(z3, command):
    run = command("prove", BOYS, "--json")
    found = json.loads(run.out)
    model = found["model"]
    assert (run.status, found["verdict"], model["size"]) == (1, "invalid", 2)
    playing = [
        [boy, model["constants"]["football"]] in model["predicates"]["plays"]
        for [boy] in model["predicates"]["boy"]
    ]
    assert sorted(playing) == [False, True]
    assert "A smallest counterexample has 2 things" in command("prove", BOYS).out


NOT_ALL = "not forall ?s (student(?s) implies likes(?s, mathematics) and likes(?s, science))"


def test_not_all_students_means_that_one_lacks_a_subject(z3):
    lacks = "exists ?s (student(?s) and (not likes(?s, mathematics) or not likes(?s, science)))"
    assert equivalent(NOT_ALL, lacks).name == "equivalent"
    assert equivalent(NOT_ALL, lacks.replace(" or ", " and ")).name == "not equivalent"


def test_not_all_students_as_a_rule_over_facts():
    rules = f"predicate student(who)\npredicate likes(who, what)\nattribute not_all: yes/no\nif {NOT_ALL} then not_all\n"
    likings = list(product(["ann", "bob"], ["mathematics", "science"]))
    kb = expert.loads(rules)
    for students in [[], ["ann"], ["ann", "bob"]]:
        for liked in (each for size in range(5) for each in combinations(likings, size)):
            result = kb.run(
                {"student": [[each] for each in students], "likes": [list(each) for each in liked]}
            )
            lacking = any(who in students and (who, what) not in liked for who, what in likings)
            assert (result.best("not_all") is True) == lacking


def random_formula(rng, depth, atom, variables=None):
    """A formula, and the same as a Python expression."""
    if not depth or rng.random() < 0.1:
        return atom(variables)
    if variables is not None and rng.random() < 0.45:
        name, (word, function) = rng.choice("xy"), rng.choice([("∀", "all"), ("∃", "any")])
        text, code = random_formula(rng, depth - 1, atom, [*variables, name])
        return f"{word}{name} ({text})", f"{function}({code} for {name} in things)"
    operator = rng.choice([*PYTHON, "not"])
    left = random_formula(rng, depth - 1, atom, variables)
    if operator == "not":
        return f"(not {left[0]})", f"(not {left[1]})"
    right = random_formula(rng, depth - 1, atom, variables)
    return f"({left[0]} {operator} {right[0]})", PYTHON[operator].format(left[1], right[1])


@pytest.mark.slow
def test_random_formulas_of_letters_agree_with_enumeration(no_z3):
    rng, seen = random.Random(1), set()
    for _ in range(200):
        letters = "abcdefg"[: rng.randint(1, 7)]
        (a, a_code), (b, b_code) = (
            random_formula(rng, rng.randint(1, 4), lambda _, letters=letters: (rng.choice(letters),) * 2)
            for _ in "ab"
        )
        pair = compile(f"{a_code}, {b_code}", "", "eval")
        rows = {
            eval(pair, dict(zip(letters, row, strict=True)))
            for row in product([True, False], repeat=len(letters))
        }
        for verdict, examples, names in [
            (prove(a, therefore=b), {(True, False)}, ("valid", "invalid")),
            (satisfiable(a, b), {(True, True)}, ("unsatisfiable", "satisfiable")),
            (equivalent(a, b), {(True, False), (False, True)}, ("equivalent", "not equivalent")),
        ]:
            seen.add(verdict.name)
            assert verdict.name == names[bool(rows & examples)], (a, b)
            if rows & examples:
                assert eval(pair, dict(verdict.model.letters)) in examples
            for index, row in enumerate(verdict.table.rows if verdict.table else []):
                assert eval(pair, dict(zip(verdict.table.letters, row[:-2], strict=True))) == tuple(row[-2:])
                assert (index in verdict.table.examples) == (tuple(row[-2:]) in examples)
    assert len(seen) == 6


def random_clauses(rng, letters):
    return [
        [(each, rng.random() < 0.5) for each in rng.sample(range(letters), 3)]
        for _ in range(round(4.3 * letters))
    ]


def written(clauses):
    return " and ".join(
        "(" + " or ".join(f"{'' if sign else 'not '}p{each}" for each, sign in clause) + ")"
        for clause in clauses
    )


@pytest.mark.slow
def test_hard_random_clauses_of_sixty_letters_agree_with_z3(z3):
    rng, seen = random.Random(2), set()
    for _ in range(10):
        clauses = random_clauses(rng, 60)
        peer = z3.Solver()
        peer.from_string(
            "p cnf 60 258\n"
            + "".join(
                " ".join(str(each + 1 if sign else -each - 1) for each, sign in clause) + " 0\n"
                for clause in clauses
            )
        )
        verdict = satisfiable(written(clauses))
        seen.add(verdict.name)
        assert verdict.name == ("satisfiable" if peer.check() == z3.sat else "unsatisfiable")
    assert len(seen) == 2


def test_a_chain_of_ninety_letters(no_z3):
    links = [f"p{each} -> p{each + 1}" for each in range(89)]
    assert prove(*links, therefore="p0 -> p89").name == "valid"
    verdict = prove(*links[:40], *links[41:], therefore="p0 -> p89")
    assert verdict.model.letters == {f"p{each}": each <= 40 for each in range(90)}
    assert verdict.table is None


def test_long_chains_of_xor_in_any_order(no_z3):
    letters = [f"p{each}" for each in range(60)]
    shuffled = random.Random(4).sample(letters, 60)
    assert equivalent(" xor ".join(letters), " xor ".join(shuffled)).name == "equivalent"
    assert prove(" xor ".join(letters), therefore=f"not ({' iff '.join(shuffled)})").name == "valid"
    assert equivalent(" xor ".join(letters), " xor ".join(shuffled[1:])).model.letters[shuffled[0]]


@pytest.mark.slow
def test_a_dozen_different_things(z3):
    assert satisfiable(*(f"c{a} != c{b}" for a, b in combinations(range(12), 2))).model.size == 12


def subsets(items):
    return [set(each) for size in range(len(items) + 1) for each in combinations(items, size)]


@pytest.mark.slow
def test_random_first_order_formulas_agree_with_enumeration(z3):
    rng, seen = random.Random(3), set()

    def atom(variables):
        a, b = (rng.choice([*variables * 3, "c"]) for _ in "ab")
        return rng.choice(
            [
                (f"p({a})", f"(({a},) in p)"),
                (f"r({a}, {b})", f"(({a}, {b}) in r)"),
                (f"({a} = {b})", f"({a} == {b})"),
            ]
        )

    def smallest(code):
        for things in [[1], [1, 2]]:
            for p, r in product(subsets(list(product(things))), subsets(list(product(things, things)))):
                if eval(code, {"things": things, "c": 1, "p": p, "r": r}):
                    return len(things)
        return None

    for _ in range(60):
        texts, codes = zip(*(random_formula(rng, 3, atom, []) for _ in "abc"), strict=True)
        code = compile(" and ".join(codes), "", "eval")
        verdict, size = satisfiable(*texts), smallest(code)
        seen.add(size)
        if model := verdict.model:
            assert eval(code, {"things": range(1, model.size + 1), **model.constants, **model.predicates})
            assert model.size == size if size else model.size > 2
        else:
            assert (verdict.name, size) == ("unsatisfiable", None), texts
    assert seen == {1, 2, None}


def test_a_model_with_a_function_is_smallest(z3):
    model = satisfiable("∀x (f(x) != x and f(f(x)) != x)").model
    assert model.functions["f"] in [{(1,): 2, (2,): 3, (3,): 1}, {(1,): 3, (2,): 1, (3,): 2}]


def test_a_wrong_model_from_the_solver_is_not_shown(z3, monkeypatch):
    wrong = Model({}, 1, {"football": 1}, {"boy": set(), "plays": set()})
    monkeypatch.setattr("expert.authoring.proving.first_order.find_model", lambda *_: wrong)
    assert (prove(BOYS).name, prove(BOYS).model) == ("undecided", None)


@pytest.mark.slow
def test_only_infinite_counterexamples_leave_it_undecided(z3, command):
    run = command(
        "prove",
        "∀x (∃y (r(x, y)))",
        "forall ?x ?y ?z (r(?x, ?y) and r(?y, ?z) -> r(?x, ?z))",
        "--therefore",
        "∃x (r(x, x))",
        "--timeout",
        0.4,
    )
    assert (run.status, run.out.split(":")[0]) == (1, "undecided")


@pytest.mark.slow
def test_the_time_limit_holds_for_letters_too():
    housed = [" or ".join(f"p{bird}_{hole}" for hole in range(12)) for bird in range(13)]
    alone = [
        f"not (p{a}_{hole} and p{b}_{hole})" for hole in range(12) for a, b in combinations(range(13), 2)
    ]
    assert satisfiable(*housed, *alone, seconds=0.1).name == "undecided"


def test_the_example_in_the_manual_is_real(command):
    typed, shown = (
        (ROOT / "docs/tools/proving.md")
        .read_text(encoding="utf-8")
        .split("```console\n$ expert ")[1]
        .split("```")[0]
        .split("\n", 1)
    )
    assert command(*shlex.split(typed)).out == shown


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        (["p -> q", "not q", "--therefore", "not p"], 0, "valid:"),
        (["p", "--satisfiable", "not q"], 0, "Example: p true, q false"),
        (["p", "not p", "--satisfiable"], 1, "unsatisfiable:"),
        (["p -> q", "not q -> not p", "--equivalent"], 0, "equivalent:"),
        (["p and q", "p", "--equivalent"], 1, "Counterexample: p true, q false"),
        ([" or ".join(["raining"] * 9)], 1, "raining │ (1)"),
        (["p", "q"], 2, "--therefore"),
        (["p ∴ q", "--therefore", "p"], 2, "has 2"),
        (["--therefore", "p", "--therefore", "q"], 2, "once"),
        (["p", "--equivalent"], 2, "two formulas"),
        (["p ∴ q", "--satisfiable"], 2, "no place"),
        (["p", "--timeout", "nan"], 2, "above 0"),
        (["--satisfiable"], 2, "give a formula"),
        (["p(a)"], 2, 'pip install "z3-solver>='),
        (["p", "--therefore", "q ->"], 2, "<conclusion>:1:5: error: this formula is unfinished"),
    ],
)
def test_the_command(command, no_z3, arguments, status, shown):
    run = command("prove", *arguments)
    assert run.status == status
    assert shown in (run.err if status == 2 else run.out)


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("", 1, "missing"),
        ("p,, q", 3, "missing"),
        ("p ∴", 4, "missing"),
        ("p; q", 2, "unexpected `;`"),
        ("p | q", 3, "connectives"),
        ("then p", 1, "unexpected `then`"),
        ("∀x ∃y (r(x, y))", 4, "Brackets"),
        ("∃x p(x)", 4, "Brackets"),
        ("∃x", 2, "covers nothing"),
        ("∀x (p(x)) → q(x)", 15, "outside the brackets"),
        ("∀x (x)", 5, "is a variable"),
        ("p(?x)", 3, "no quantifier"),
        ("p(_)", 3, "no quantifier"),
        ("p(a), P(a, b)", 7, "of 2 arguments"),
        ("p and p = q", 7, "was a letter"),
        ("p = true", 5, "not a thing"),
        ("1 = 2", 1, "no numbers"),
        ("colour is red", 1, "`is` has no meaning"),
        ("p unless q", 1, "expert verify"),
        ("not " * 5000 + "p", 20001, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_name_the_place_and_the_cause(text, column, cause):
    with pytest.raises(expert.LoadError) as caught:
        prove(text)
    assert caught.value.diagnostics[0].column == column
    assert cause in str(caught.value)
