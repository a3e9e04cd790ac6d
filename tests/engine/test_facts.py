"""Facts from files and sessions, their limits, their explanations and the ways of querying them."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

import expert
from tests.engine.test_predicates import CLOSURE, held, rows
from tests.support.helpers import load_errors

AGES = 'predicate age(person, years: number)\nfacts age from "people.csv"'


def ages(tmp_path, text):
    (tmp_path / "people.csv").write_text(text, encoding="utf-8", newline="")
    return rows(expert.loads(AGES, folder=tmp_path).run(), "age(?p, ?n)")


@pytest.mark.parametrize(
    "text",
    [
        "person,years,cf\n007,30,\nb,4,0.5\n",
        "\ufeffStaff list\r\n\r\n Years ;Note;PERSON;CF\r\n30;x;007;1\r\n;;;\r\n4;; b ;0.5\r\n",
        "person\tyears\tcf\n007\t30\nperson\tyears\tcf\nb\t4.0\t.5\n007\t30\t1",
    ],
)
def test_a_facts_file_as_people_save_it(tmp_path, text):
    assert ages(tmp_path, text) == [("007", 30, 1), ("b", 4, 0.5)]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("person,years\na,1\n\nb,old\n", 4, "years: 'old' is not allowed"),
        ("person,years\na,1\n,2\n", 3, "this row has no person"),
        ("person,years\na,1,000\n", 2, "this row has 3 cells for 2 headings"),
        ("person,years,cf\na,1,80\n", 2, "cf: 80 is not allowed"),
        ("person,years,cf\na,1,1\na,1,0.5\n", 3, "age(a, 1) is already given with cf 1"),
        ("person;years\na;1.500\n", 2, "years: 1.500 could be 1500 or 1.5"),
        ("person,yaers\na,1\n", 1, "no column is headed years"),
        ("person,years,certainty\na,1,0.5\n", 1, "the column certainty would be ignored"),
    ],
)
def test_a_bad_row_names_its_file_and_line(tmp_path, text, line, message):
    (tmp_path / "people.csv").write_text(text, encoding="utf-8")
    (fault,) = load_errors(AGES, folder=tmp_path)
    assert (fault.file, fault.line) == (str(tmp_path / "people.csv"), line)
    assert fault.message.startswith(message)


def test_a_changed_facts_file_is_read_again_and_a_pickle_keeps_the_old_one(tmp_path):
    ages(tmp_path, "person,years\na,1\n")
    old = pickle.dumps(expert.loads(AGES, folder=tmp_path))
    assert ages(tmp_path, "person,years\na,2\n") == [("a", 2, 1)]
    assert rows(pickle.loads(old).run(), "age(?p, ?n)") == [("a", 1, 1)]


# The pitfalls of other engines


def test_a_fact_that_matches_both_branches_contributes_once():
    kb = expert.loads("predicate p(x) predicate q(x) predicate r(x) if p(?x) or q(?x) then r(?x) cf 0.5")
    result = kb.run({"p": ["a"], "q": ["a", "b"]})
    assert rows(result, "r(?x)") == [("a", 0.5), ("b", 0.5)]
    assert [line.key for line in result.how("r(b)").walk() if line.key] == ["r(b)", "q(b)"]


def test_facts_are_a_set():
    session = expert.loads(CLOSURE).session()
    session.add("edge", 1, 2)
    session.add_all("edge", [(1.0, "2"), (1, 2)])
    assert rows(session, "path(?x, ?y)") == [(1, 2, 1)]
    session.remove("edge", "1", 2.0)
    assert [session.count("path(?x, ?y)"), session.answers] == [0, {}]


def test_what_a_removed_fact_supported_goes_on_a_cycle_too():
    session = expert.loads(CLOSURE).session({"edge": [[0, 1], [1, 2], [2, 1]]})
    assert session.count("path(?x, ?y)") == 6
    session.remove("edge", 0, 1)
    assert held(session, "path(?x, ?y)") == [(1, 1), (1, 2), (2, 1), (2, 2)]


@pytest.mark.parametrize("premise", ["not q(?x) and p(?x)", "p(?x) and not q(?x)"])
def test_a_negation_may_come_before_what_binds_it(premise):
    kb = expert.loads(f"predicate p(x) predicate q(x) predicate r(x) if {premise} then r(?x)")
    assert held(kb.run({"p": ["a", "b"], "q": ["a"]}), "r(?x)") == ["b"]


def test_nothing_is_taken_for_missing_and_a_text_stays_as_it_is():
    kb = expert.loads("predicate p(x, n: number, f: yes/no) fact p(007, 0, no)")
    result = kb.run({"p": [["", 0, False], [7, 0, 0], ["no", 0, "no"], ["No", 0, "no"]]})
    assert held(result, "p(?x, 0, no)") == ["", "007", "7", "No", "no"]


@pytest.mark.slow
def test_threads_on_one_knowledge_base_keep_their_facts_apart():
    kb = expert.loads(
        CLOSURE
        + "fact edge(0, 1) attribute start: number attribute n: number if start is ?s then n is count(?x where path(?s, ?x))"
    )

    def work(length):
        edges = list(pairwise(range(1, length + 1)))
        session = kb.session({"start": 0})
        for edge in edges:
            session.add("edge", *edge)
        return kb.run({"edge": edges, "start": 1}).best("n"), session.result().best("n")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [*range(1, 9)] * 3)) == [(n - 1, n) for n in range(1, 9)] * 3


def test_a_host_function_that_raises_names_the_rule_and_changes_nothing():
    text = """
        function inverse(x: number): number
        predicate n(x: number)  predicate skip(x: number)  predicate big(x: number)   goal big(?x)
        rule inverting: if inverse(?x) > 1 and n(?x) and not skip(?x) then big(?x)
    """
    session = expert.loads(text, functions={"inverse": lambda x: 1 / x}).session({"n": [0.5]})
    with pytest.raises(expert.RuleError, match=r"rule inverting calls inverse\(0\)") as caught:
        session.add("n", 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert [session.answers, held(session, "big(?x)")] == [{"n": [[0.5]]}, [0.5]]
    session.add("skip", 0)
    session.add("n", 0)
    assert held(session, "big(?x)") == [0.5]


# Sessions


def test_a_session_is_saved_with_its_facts(tmp_path):
    kb = expert.loads(CLOSURE + "fact edge(1, 2) fact edge(2, 3)")
    session = kb.session()
    session.replace("edge", (2, 3), {"a": 2, "b": 0.25, "cf": 0.5})
    session.save(tmp_path / "case.json")
    saved = json.loads((tmp_path / "case.json").read_text())
    assert saved == {"edge": [{"a": 2, "b": 0.25, "cf": 0.5}, {"a": 2, "b": 3, "cf": "removed"}]}
    for again in (
        kb.session(saved),
        pickle.loads(pickle.dumps(session)),
        pickle.loads(pickle.dumps(session.result())),
    ):
        assert rows(again, "path(1, ?x)") == [(2, 1), (0.25, 0.5)]
    session.forget("edge")
    assert held(session, "path(1, ?x)") == [2, 3]


@pytest.mark.parametrize("bad", [(1, True), (1, "x"), (1, None), (1, 2, 3), (1, float("nan")), (1, [2]), 5])
def test_one_bad_row_among_many_is_named_and_none_is_added(bad):
    session = expert.loads(CLOSURE).session()
    with pytest.raises(expert.AnswerError, match="edge: row 301: "):
        session.add_all("edge", [*pairwise(range(301)), bad, (7, 7)])
    assert session.count("edge(?x, ?y)") == 0


@pytest.mark.parametrize("make", [list, iter, np.array, lambda rows: [list(row) for row in rows]])
def test_many_rows_in_any_form(make):
    edges = [(number, number / 2 - 7.25) for number in range(-150, 150)]
    session = expert.loads(CLOSURE).session()
    session.add_all("edge", make(edges))
    assert held(session, "edge(?x, ?y)") == edges


def test_a_long_run_of_changes_leaves_the_right_facts():
    session = expert.loads(CLOSURE).session({"edge": list(pairwise(range(12)))})
    before = session.result()
    for step in range(200):
        cut = step % 11
        session.remove("edge", cut, cut + 1)
        assert session.count("path(?x, ?y)") == cut * (cut + 1) // 2 + (10 - cut) * (11 - cut) // 2
        if step % 50 == 0:  # Seldom enough for its rows to be dropped in between.
            assert session.count("path(0, ?y)") == cut
        session.add("edge", cut, cut + 1)
    session.add("edge", 11, 12)
    assert [before.count("path(0, ?y)"), session.count("path(0, ?y)")] == [11, 12]


# Limits


@pytest.mark.slow
@pytest.mark.parametrize(
    "premise",
    ["path(?x, ?y) and edge(?y, ?z)", "edge(?x, ?y) and path(?y, ?z)", "path(?x, ?y) and path(?y, ?z)"],
)
def test_a_bound_query_derives_about_as_much_as_its_answer(premise):
    kb = expert.loads(CLOSURE.replace("path(?x, ?y) and edge(?y, ?z)", premise), max_facts=20_000)
    session = kb.session({"edge": list(pairwise(range(2000)))})
    assert [session.count(query) for query in ("path(0, ?x)", "path(?x, 1999)", "path(0, 1999)")] == [
        1999,
        1999,
        1,
    ]
    with pytest.raises(
        expert.LimitError, match="rule onward takes the derived facts past the limit of 20,000"
    ):
        session.count("path(?x, ?y)")
    assert session.count("path(1990, ?x)") == 9


def test_a_recursion_does_not_start_from_everywhere_while_its_start_is_unknown():
    text = (
        CLOSURE
        + "attribute start: number attribute far: yes/no if start is ?s and path(?s, ?x) and ?x > ?s + 5 then far"
    )
    session = expert.loads(text, max_facts=20_000).session({"edge": list(pairwise(range(2000)))})
    assert session.next_question().key == "start"
    session.answer("start", 1990)
    assert session.result().best("far") is True


def test_a_runaway_recursion_names_its_rule_and_leaves_the_session_as_it_was():
    text = "predicate n(x: number) goal n(?x) rule counting: if n(?x) and ?x >= 0 and ?x < 150 then n(?x + 1)"
    session = expert.loads(text, max_rounds=100).session({"n": [-1]})
    with pytest.raises(
        expert.LimitError, match="rule counting is still working out new values after 100 rounds"
    ):
        session.add("n", 0)
    assert [session.answers, held(session, "n(?x)")] == [{"n": [[-1]]}, [-1]]
    assert expert.loads(text, max_rounds=200).run({"n": [0]}).count("n(?x)") == 151


def test_a_text_that_keeps_doubling_is_stopped():
    with pytest.raises(expert.LimitError, match="rule doubling makes a text of more than"):
        expert.loads("predicate t(x) fact t(ab) goal t(?x) rule doubling: if t(?x) then t(?x + ?x)").run()


# Explanations


@pytest.mark.parametrize(
    "premise",
    ["path(?x, ?y) and edge(?y, ?z)", "edge(?x, ?y) and path(?y, ?z)", "path(?x, ?y) and path(?y, ?z)"],
)
def test_how_gives_the_shortest_of_the_strongest_proofs(premise):
    session = expert.loads(CLOSURE.replace("path(?x, ?y) and edge(?y, ?z)", premise)).session()
    session.add_all("edge", [*pairwise(range(9)), (8, 0)])
    session.count("path(?x, ?y)")
    session.add_all("edge", [(1, 7), {"a": 0, "b": 8, "cf": 0.9}])
    given = {line.key for line in session.result().how("path(0, 8)").walk() if line.detail == "given"}
    assert given == {"edge(0, 1)", "edge(1, 7)", "edge(7, 8)"}


def test_why_not_names_the_condition_that_fails():
    result = expert.load("family").run()
    lines = [line.text for line in result.why_not("sibling(charles, emma)").walk()]
    assert "parent(robert, emma) does not hold" in lines
    lines = str(result.why_not("eldest_child(charles, george)"))
    assert "born(william, 1839)" in lines and "horace" not in lines
    assert "does hold" in str(result.why_not("cousin(charles, emma)"))


# The command line, the prompt and tables


def test_the_query_command(command, tmp_path):
    (tmp_path / "case.json").write_text('{"parent": [["gwen", "x y"]]}')
    assert json.loads(
        command("query", "family", "ancestor(george, ?x)", "--case", "case.json", "--json").out
    ) == [{"x": "gwen", "cf": 1}, {"x": "x y", "cf": 1}]
    assert command("query", "family", "cousin(charles, ?x)", "--count").out == "3\n"
    assert command("query", "family", "born(?who, ?year) order by ?year top 1").out.split() == [
        "who",
        "year",
        "cf",
        "josiah",
        "1730",
        "1",
    ]
    failed = command("query", "family", "cousin(charles)")
    assert [failed.status, failed.err.splitlines()[0]] == [
        2,
        "<query>:1:1: error: cousin takes 2 arguments, and this has 1",
    ]
    limited = command("query", "family", "ancestor(?a, ?b)", "--max-facts", "20")
    assert [limited.status, "past the limit of 20" in limited.err] == [1, True]


def test_queries_and_explanations_at_the_prompt(command):
    out = command(
        "consult",
        "family",
        stdin="query born(emma, ?year)\ngwen\nhow relative(george, parent)\nwhynot cousin(gwen, emma)\n",
    ).out
    for expected in (
        "1808",
        "george, parent",
        "parent(george, gwen) (cf 1): given",
        "cousin(gwen, emma) does not hold",
    ):
        assert expected in out


def test_each_row_of_a_table_has_its_own_facts(command, tmp_path):
    kb = expert.loads(CLOSURE + "attribute linked: yes/no = path(1, 3) goal linked, path(1, ?x)")
    table = kb.run_table({"edge": [[[1, 2], [2, 3]], "1, 2", None, "1, x"]})
    assert table["linked"] == [True, False, False, None]
    assert table["path(1, ?x)"] == [[{"x": 2, "cf": 1}, {"x": 3, "cf": 1}], [{"x": 2, "cf": 1}], [], None]
    assert "row 1: b: 'x' is not allowed" in table["error"][3]
    (tmp_path / "cases.csv").write_text("person\ngwen\n")
    assert '"george, parent"' in command("run", "family", "cases.csv").out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("account", "resource", "action", "more", "decision"),
    [
        ("dev_1", "source_code", "write", {}, "grant"),
        ("dev_1", "production_db", "read", {}, "refuse"),
        ("dev_1", "wiki", "read", {"network": "public"}, "confirm_identity"),
        ("clerk_1", "payroll", "read", {}, "refuse"),
        ("clerk_2", "invoices", "approve", {}, "refuse"),
        ("controller_1", "payments", "approve", {"second_factor": True}, "grant"),
        ("controller_1", "payments", "approve", {"network": "public", "managed_device": False}, "refuse"),
        (
            "clerk_1",
            "payments",
            "write",
            {"second_factor": True, "signed_off(treasury, clerk_1, payments)": True},
            "grant",
        ),
        (
            "clerk_1",
            "payments",
            "write",
            {"second_factor": True, "signed_off(treasury, clerk_1, payments)": False},
            "refuse",
        ),
    ],
)
def test_the_access_policy(account, resource, action, more, decision):
    usual = {"second_factor": False, "managed_device": True, "network": "office", "hour": 12}
    result = expert.load("access").run(
        usual | {"account": account, "resource": resource, "action": action} | more
    )
    assert [result.best("decision"), result.next] == [decision, None]


@pytest.mark.parametrize("odd", [True, False, None, "x", 2**70, 2.5, -3, 2**40])
def test_one_odd_cell_among_many_integers_reads_as_it_does_alone(odd):
    kb = expert.loads("predicate e(a: number, b: number)")

    def outcome(count):
        session = kb.session()
        try:
            session.add_all("e", [*((row, 1) for row in range(count)), (-1, odd)])
        except expert.AnswerError as error:
            return str(error).replace(f"row {count + 1}", "")
        return session.query("e(-1, ?b)")

    assert outcome(500) == outcome(1)
