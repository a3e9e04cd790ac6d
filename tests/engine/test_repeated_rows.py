"""A row that comes twice in one list or file is refused where a sum would count it once."""

import json

import numpy as np
import pytest
from starlette.testclient import TestClient

import expert
from expert.authoring.checks import warnings_in

DECLARED = "predicate pay(who, amount: number)  predicate banned(who)  predicate paid(who, amount: number)\n"
TOTAL = DECLARED + "attribute total: number = sum(?a where pay(_, ?a))  goal total\n"
TWICE = [["tea", 5], ["bun", 5], ["tea", 5]]
REFUSAL = r"pay\(tea, 5\) is given twice.*add an argument that tells them apart"


@pytest.mark.parametrize(
    "reader",
    [
        "attribute t: number = avg(?a * 2 where pay(?w, ?a) and not banned(?w))",
        "attribute t: yes/no  if sum(?a where pay(_, ?a)) > 1 then t",
        "attribute t: number  if banned(x) then t is sum(?a where pay(?w, ?a) or paid(?w, ?a))",
        "if banned(?w) then paid(?w, sum(?a where pay(?w, ?a)))",
        'if ?t = sum(?a where pay(_, ?a)) then advise "Pay {?t}."',
    ],
)
def test_wherever_the_sum_is_written(reader):
    with pytest.raises(expert.AnswerError, match="row 3: " + REFUSAL):
        expert.loads(DECLARED + reader).run({"pay": TWICE})


@pytest.mark.parametrize(
    ("reader", "value"),
    [
        ("attribute t: number = count(?w where pay(?w, _))", 2),
        ("attribute t: number = max(?a where pay(_, ?a))", 5),
        ("attribute t: number = sum(?a where exists ?w (pay(?w, ?a)))", 5),
        ("attribute t: number = sum(?a where paid(?w, ?a) and not pay(?w, ?a))", 0),
        ("attribute t: number = sum(?a where paid(_, ?a))  if pay(?w, ?a) then paid(?w, ?a)", 10),
    ],
)
def test_elsewhere_facts_are_a_set(reader, value):
    assert expert.loads(DECLARED + reader).run({"pay": TWICE}).best("t") == value


@pytest.mark.parametrize("others", [0, 300])
@pytest.mark.parametrize(
    "again", [["tea", 5], [" tea ", "5.0"], ["tea", 5.000000000000001], {"who": "tea", "amount": 5}]
)
def test_however_the_row_is_spelt(again, others):
    rows = [["tea", 5], *(["tea", 6 + each] for each in range(others))]
    kb = expert.loads(TOTAL)
    assert kb.run({"pay": rows}).best("total") == sum(amount for _, amount in rows)
    with pytest.raises(expert.AnswerError, match=f"row {others + 2}: " + REFUSAL):
        kb.run({"pay": [*rows, again]})


def test_in_a_session_it_changes_nothing():
    session = expert.loads(TOTAL).session({"pay": [["jam", 1]]})
    for give in (session.answer, session.add_all):
        with pytest.raises(expert.AnswerError, match=REFUSAL):
            give("pay", TWICE)
    assert session.result().best("total") == 1


def test_in_an_array():
    kb = expert.loads("predicate v(id: number, n: number)  attribute t: number = sum(?n where v(_, ?n))")
    rows = np.stack([np.arange(500), np.ones(500, int)], 1).astype(np.int32)
    assert kb.run({"v": rows}).best("t") == 500
    with pytest.raises(expert.AnswerError, match=r"row 501: v\(7, 1\) is given twice"):
        kb.run({"v": np.vstack([rows, rows[7]])})


def test_a_fact_may_be_given_again_in_another_list():
    session = expert.loads(TOTAL + "fact pay(tea, 5)").session({"pay": [["tea", 5]]})
    session.add("pay", "tea", 5)
    session.add_all("pay", [["tea", 5]])
    session.replace("pay", ["tea", 5], ["tea", 5])
    assert session.result().best("total") == 5


def test_in_the_cell_of_a_table():
    cells = ["tea, 5; tea, 5", json.dumps(TWICE), "tea, 5; bun, 5"]
    done = expert.loads(TOTAL).run_table({"pay": cells})
    assert ["is given twice" in str(each) for each in done["error"]] == [True, True, False]
    assert done["total"][2] == 10


def test_in_a_facts_file(tmp_path):
    (tmp_path / "pay.csv").write_text("receipt,who,amount\n1,tea,5\n2,bun,5\n3,tea,5.00\n")
    (tmp_path / "a.kb").write_text(TOTAL + 'facts pay from "pay.csv"')
    with pytest.raises(expert.LoadError, match=r"(?s)pay\.csv:4.*" + REFUSAL):
        expert.load(tmp_path / "a.kb")


def test_over_http():
    with TestClient(expert.asgi_app(expert.loads(TOTAL))) as client:
        error = client.post("/run", json={"pay": TWICE}).json()["error"]
    assert error["key"] == "pay" and "pay(tea, 5) is given twice" in error["message"]


FILTERED = DECLARED + "predicate vip(who)  predicate visit(who, day)  attribute t: number = "
ONCE = [["tea", 5], ["bun", 7]]


@pytest.mark.parametrize(
    "formula",
    [
        "sum(?a where pay(?w, ?a) and vip(?w))",
        "avg(?a where vip(?w) and pay(?w, ?a))",
        "sum(?a where pay(?w, ?a) and (vip(?w) or banned(?w)))",
        "sum(?a where (pay(?w, ?a) or paid(?w, ?a)) and vip(?w))",
        "sum(?b where pay(?w, ?a) and ?b = ?a * 1 and vip(?w))",
        "sum(?a where pay(_, ?a) and ?a < 6 and vip(tea))",
    ],
)
def test_in_a_predicate_that_gives_no_part_of_the_summed_value(formula):
    kb = expert.loads(FILTERED + formula)
    assert kb.run({"pay": ONCE, "vip": ["tea"]}).best("t") == 5
    with pytest.raises(expert.AnswerError, match=r"vip\(tea\) is given twice"):
        kb.run({"pay": ONCE, "vip": ["tea", "tea"]})
    with pytest.raises(expert.AnswerError, match=REFUSAL):
        kb.run({"pay": TWICE, "vip": ["tea"]})


def test_an_item_bought_twice_is_not_priced_once():
    kb = expert.loads("""
predicate bought(item)  predicate price(item, amount: number)  fact price(tea, 5)
attribute total: number = sum(?p where bought(?item) and price(?item, ?p))
""")
    both_remedies = r"add an argument that tells them apart.* to bought\(item\)\. If not, remove one"
    with pytest.raises(expert.AnswerError, match=r"bought\(tea\) is given twice.*" + both_remedies):
        kb.run({"bought": ["tea", "tea"]})


@pytest.mark.parametrize(
    "formula",
    [
        "sum(?a where pay(?w, ?a) and visit(?w, ?d))",
        "sum(?a where pay(?w, ?a) and visit(?w, _))",
        "sum(1 where visit(?w, ?d))",
        "sum(?a where pay(?w, ?a) or (visit(?w, mon) and ?a = 5))",
    ],
)
def test_in_a_predicate_that_adds_terms_to_the_sum(formula):
    with pytest.raises(expert.AnswerError, match="is given twice"):
        expert.loads(FILTERED + formula).run({"pay": ONCE, "visit": [["tea", "mon"]] * 2})


def test_check_warns_of_a_repeated_fact_statement(tmp_path):
    facts = "fact pay(tea, 5)\nfact pay(bun, 5)\nfact pay(tea, 5.0)\nfact banned(x)\nfact banned(x)\n"
    (tmp_path / "b.kb").write_text("fact pay(bun, 5)")
    (tmp_path / "a.kb").write_text(TOTAL + facts + 'include "b.kb"')
    kb = expert.load(tmp_path / "a.kb")
    assert kb.run({}).best("total") == 10
    (warning,) = warnings_in(kb)
    assert (warning.name, warning.diagnostic.line) == ("repeated-fact", 5)
    assert "pay(tea, 5) is stated twice" in str(warning)
