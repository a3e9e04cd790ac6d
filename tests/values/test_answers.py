"""The spellings of answers, and sessions."""

import json
import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest

import expert
from tests.support.helpers import flags

KB = expert.loads("""
attribute flag: yes/no attribute gram: one of neg, pos, "stage 1", "a, b" attribute signs: any of cough, fever
attribute odd: any of "unknown", none attribute n: number 0..2000 unit "kg" attribute day: date attribute t: text
attribute log: series of number attribute rings: series of small, large
""")


@pytest.mark.parametrize(
    ("key", "spellings", "plain"),
    [
        ("flag", [True, "yes", " Y ", "TRUE", 1, 1.0, "1", np.True_, {"yes": 1}, {False: -1}], True),
        ("flag", [False, "N", 0, "0", {"no": 1}], False),
        ("flag", [{"yes": 0.7}, "yes 0.7", "y cf .7", {"no": -0.7}], {"yes": 0.7}),
        ("flag", [None, "unknown", "Unknown", float("nan")], None),
        ("gram", ["neg", "NEG", {"neg": 1}], "neg"),
        ("gram", [{"neg": 0.8, "pos": 0.2}, "neg 0.8, pos 0.2"], {"neg": 0.8, "pos": 0.2}),
        ("gram", ["stage 1"], "stage 1"),
        ("gram", ["a, b"], "a, b"),
        ("gram", ['"a, b" 0.5, stage 1 0.25'], {"a, b": 0.5, "stage 1": 0.25}),
        ("signs", [["fever", "cough"], "cough, fever", ("cough", "fever", "cough")], ["cough", "fever"]),
        ("signs", [[], "none"], []),
        ("signs", ["cough 0.5, fever"], {"cough": 0.5, "fever": 1}),
        ("odd", ["unknown"], ["unknown"]),
        ("odd", ["none"], ["none"]),
        ("n", [42, 42.0, "42", " 4.2e1 ", "42 kg", Decimal(42), np.int8(42)], 42),
        ("n", ["42 0.5", {42: 0.5}], {"42": 0.5}),
        (
            "day",
            ["2026-03-01", date(2026, 3, 1), datetime(2026, 3, 1), np.datetime64("2026-03-01")],
            "2026-03-01",
        ),
        ("t", ["yes 0.7, no"], "yes 0.7, no"),
        ("t", [{"unknown": 1}], {"unknown": 1}),
        ("log", [[1, None, 2.5], "1, ?, 2.5", np.array([1, np.nan, 2.5])], [1, None, 2.5]),
        ("rings", [["Small", None]], ["small", None]),
    ],
)
def test_spellings_of_one_answer(key, spellings, plain):
    for spelling in [*spellings, plain]:
        assert KB.session({key: spelling}).answers == {key: plain}
        assert KB.run({key: spelling}).values(key) == KB.run({key: plain}).values(key)


def test_a_checklist_denies_what_it_leaves_out_and_certainties_do_not():
    assert KB.run({"signs": ["cough"]}).certainty("signs", "fever") == -1
    assert KB.run({"signs": {"cough": 1}}).certainty("signs", "fever") == 0


@pytest.mark.parametrize(
    ("key", "answer", "said"),
    [
        ("flga", True, "Did you mean flag?"),
        ("flag", 0.7, "yes 0.7"),
        ("flag", "maybe", "yes or no"),
        ("flag", {"yes": 2.0}, "from -1 to 1"),
        ("flag", {"yes": float("nan")}, "from -1 to 1"),
        ("flag", {"yes": 0.5, "no": 0.5}, "both"),
        ("flag", [True], "yes or no"),
        ("gram", "negg", "neg, pos"),
        ("gram", "neg, pos", "equally certain"),
        ("gram", ["neg"], "neg, pos"),
        ("signs", ["cough", "rash"], "cough and fever"),
        ("n", 2001, "from 0 to 2000"),
        ("n", True, "from 0 to 2000"),
        ("n", "1,234", "1234.5"),
        ("n", "1 00 0", "1234.5"),
        ("n", "inf", "from 0 to 2000"),
        ("n", 10**400, "from 0 to 2000"),
        ("day", "03/04/2026", "2026-03-01"),
        ("day", "2026-02-30", "no such day"),
        ("t", True, "a text"),
        ("log", 3, "a list"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_answer_names_the_key_and_what_is_allowed_and_changes_nothing(key, answer, said):
    session = KB.session({"n": 1})
    for attempt in (lambda: session.answer(key, answer), lambda: KB.run({key: answer})):
        with pytest.raises(expert.AnswerError) as caught:
            attempt()
        assert str(caught.value).startswith(f"{key}: ")
        assert said in str(caught.value)
    assert session.answers == {"n": 1}


def test_one_key_cannot_have_two_answers():
    for start in (KB.run, KB.session):
        with pytest.raises(expert.AnswerError, match="two different answers"):
            start({"FLAG": False, "flag": True})


def test_answering_again_replaces_and_forgetting_reopens():
    session = expert.loads(flags("a x") + "if a then x else not x").session()
    session.answer("a", True)
    first = session.result()
    session.answer("A", False)
    assert (first.best("x"), session.result().best("x"), session.next_question()) == (True, False, None)
    session.forget("a")
    assert (session.answers, session.next_question().key) == ({}, "a")


def test_an_answer_that_makes_a_contradiction_leaves_the_session_as_it_was():
    session = expert.loads(flags("a b x") + "if a then x if b then not x").session({"a": True})
    with pytest.raises(expert.Contradiction):
        session.answer("b", True)
    assert (session.answers, session.result().best("x")) == ({"a": True}, True)


def test_lists_of_instances_in_a_session():
    session = expert.loads("context c attribute p of c: number goal p").session({"c": [{"p": 1}, {"p": 2}]})
    assert session.answers == {"c[1]": True, "c[1].p": 1, "c[2]": True, "c[2].p": 2, "c[3]": False}
    session.answer("c[2]", False)
    assert session.answers == {"c[1]": True, "c[1].p": 1, "c[2]": False}
    session.answer("c", [{}])
    assert session.next_question().key == "c[1].p"
    session.forget("c")
    assert session.answers == {}


def test_a_list_replaces_the_old_one_wherever_it_is_given():
    kb = expert.loads("context c attribute p of c: number attribute total: number = sum(p for c)")
    old, new = {"c": [{"p": 1}, {"p": 2}]}, {"c": [{"p": 5}, {}]}
    assert kb.run(old, assume=new).best("total") is None
    assert str(kb.run(old).what_if(new)) == "total: 3 → unknown"
    for assumed, total in ((new, None), ({"c": []}, 0), ({"c": [{"p": 5}]}, 5)):
        assert pickle.loads(pickle.dumps(kb.session(old, assume=assumed))).result().best("total") == total


def test_what_a_session_assumes_takes_no_other_answer():
    with pytest.raises(expert.AnswerError, match="assumes"):
        KB.session(assume={"n": 1}).answer("n", 2)


def test_sessions_and_results_can_be_pickled():
    kb = expert.loads(flags("a b x y") + "if a then x if x and b then y cf 0.5")
    session = kb.session({"b": True}, assume={"x": True}, goals="y")
    assert pickle.loads(pickle.dumps(session)).answers == {"b": True}
    assert pickle.loads(pickle.dumps(session.result())).conclusions == {"y": [(True, 0.5)]}


def test_a_saved_session_is_a_plain_case_file(tmp_path):
    answers = {"t": "Zoë \x1b", "flag": {"no": 0.5}, "signs": [], "n": 0.1 + 0.2, "day": None}
    KB.session(answers).save(tmp_path / "case.json")
    assert json.loads((tmp_path / "case.json").read_text(encoding="utf-8")) == answers


def test_a_save_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "case.json").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(expert.ExpertError, match="No space"):
        KB.session({"n": 1}).save(tmp_path / "case.json")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("case.json", "old")]


@pytest.mark.parametrize("options", [{"answers": {"": 1}}, {"goals": ""}])
def test_an_empty_name_is_shown_in_quotes(options):
    with pytest.raises(expert.AnswerError, match=r"^'': there is no such"):
        KB.run(**options)


def test_a_date_in_words_is_quoted_whole_when_it_is_refused():
    kb = expert.loads("attribute day: date")
    with pytest.raises(expert.AnswerError, match="'3 Avr 2026' is not allowed"):
        kb.run({"day": "3 Avr 2026"})
    assert kb.run({"day": "2026-04-03 0.5"}).certainty("day") == 0.5
