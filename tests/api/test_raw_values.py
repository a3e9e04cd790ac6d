"""A raw value means the same in a case, in a session and in a cell."""

import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import expert
from tests.support.batch.random_tables import rows_of
from tests.support.routes.routes import ERROR

SOURCE = """
table with missing "NA", "-999", "1900-01-01"
attribute t: text
attribute n: number unit "$"
attribute d: date
attribute f: yes/no
attribute o: one of red, "?", "2", "4111111111111111", "2026-01-01"
attribute s: series of number
attribute t_read: text = t
attribute n_read: number = n
attribute d_read: date = d
attribute f_read: yes/no = f
attribute o_read: text = o
attribute s_read: yes/no = s is known
"""
KB = expert.loads(SOURCE)
NEW_YEAR = date(2026, 1, 1)
EMPTY = [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "ns"), Decimal("NaN")]
UNKNOWN = [*EMPTY, "unknown", " Unknown ", "NA", " na", -999, -999.0]
READINGS = [
    *((key, [*UNKNOWN, "?", " ? ", "", " "], None) for key in "ndf"),
    ("s", [*UNKNOWN, "?", "", [None, pd.NA], "?, ?"], False),
    ("s", [[1, pd.NA], np.array([1, 2], "f4"), [Decimal("1.5")], "1, ?", pl.Series([1.0])], True),
    ("o", [*UNKNOWN, ""], None),
    ("o", ["?"], "?"),
    ("o", [2, 2.0, "2.0", Decimal("2.00")], "2"),
    ("o", [4111111111111111.0, "4111111111111111.0"], "4111111111111111"),
    ("o", ["1 Jan 2026", pd.Timestamp("2026-01-01", tz="Asia/Tokyo")], "2026-01-01"),
    ("t", [*UNKNOWN, "?", " ? "], None),
    ("t", [{"?": 1}], "?"),
    ("t", [{"NA": 1}], "NA"),
    ("t", ["", "  "], ""),
    ("t", [4111111111111111, 4111111111111111.0, Decimal("4111111111111111.00")], "4111111111111111"),
    ("t", [12345678901234567891, Decimal("12345678901234567891.00")], "12345678901234567891"),
    ("t", [2.0**53, 1e20, np.float32(123456789), True, NEW_YEAR], ERROR),
    ("n", ["-999.0"], None),
    ("n", [{"-999": 1}], -999),
    ("n", [np.float32(0.1), Decimal("0.10"), np.array(0.1)], 0.1),
    ("n", ["1,200.5", "$1,200.50", "1 200.5"], 1200.5),
    ("n", ["1,200", "1200,5", Decimal("12345678901234567891.00"), np.timedelta64(5, "ns")], ERROR),
    ("d", [date(1900, 1, 1), pd.Timestamp("1900-01-01")], None),
    (
        "d",
        ["2026-01-01T00:00:00Z", "2026-01-01T00:00:00+02:00", "2026-1-1", "1 Jan 2026", 20260101],
        NEW_YEAR,
    ),
    ("d", ["1 January 2026 cf 0.5", datetime(2026, 1, 1), np.datetime64("2026-01-01", "ns")], NEW_YEAR),
    ("d", [pd.Timestamp("2026-01-01"), pd.Timestamp("2026-01-01", tz="Asia/Tokyo")], NEW_YEAR),
    ("d", ["2026-01-01T10:00:00Z", "03/04/2026", 46023], ERROR),
    ("f", [np.True_, np.int8(1), Decimal(1), "1.0", {"yes": 0.5, "no": None}], True),
    ("f", [pd.Series([1, 1]), 2], ERROR),
]


def tables_of(key, raw):
    yield {key: [raw, None]}
    if isinstance(raw, np.generic):
        yield pd.DataFrame({key: np.array([raw])})
    try:
        table = pa.table({key: [raw, None]})
    except (pa.ArrowException, OverflowError, TypeError, ValueError):  # Arrow has no type for it.
        return
    yield table


@pytest.mark.slow
@pytest.mark.parametrize(("key", "spellings", "meant"), READINGS, ids=lambda each: str(each)[:20])
def test_a_raw_value_has_one_reading(key, spellings, meant):
    goal = f"{key}_read"
    for raw in spellings:
        if meant is ERROR:
            with pytest.raises(expert.AnswerError, match=f"^{key}: "):
                KB.run({key: raw})
        else:
            assert KB.run({key: raw}).best(goal) == meant, raw
            saved = json.loads(json.dumps(KB.session({key: raw}).answers))
            assert KB.run(saved).best(goal) == meant, raw
        for table in tables_of(key, raw):
            row = rows_of(KB.run_table(table))[0]
            assert (ERROR if row["error"] else row[goal]) == meant, (raw, table)


def test_long_identifiers_in_a_column_with_a_gap_keep_their_digits():
    frame = pd.DataFrame({"t": [4111111111111111, None, 4111111111111112, 41111111111111111]})
    rows = rows_of(KB.run_table(frame))
    assert [row["t_read"] for row in rows] == ["4111111111111111", None, "4111111111111112", None]
    assert [bool(row["error"]) for row in rows] == [False, False, False, True]
    assert "may have lost its last digits" in rows[3]["error"]


def test_a_float_and_the_integer_that_it_equals_are_each_read_for_themselves():
    assert KB.run_table({"t": [2**60, 2.0**60]})["t_read"] == [str(2**60), None]
    assert KB.run_table({"t": [2.0**60, 2**60]})["t_read"] == [None, str(2**60)]


def test_long_identifiers_in_facts_keep_their_digits():
    kb = expert.loads("predicate card(id)\ngoal card(?id)")
    rows = kb.run({"card": np.array([4111111111111111.0, 4111111111111112.0])}).query("card(?id)")
    assert [row["id"] for row in rows] == ["4111111111111111", "4111111111111112"]


def test_a_row_of_a_frame_is_a_case():
    frame = pd.DataFrame({"d": pd.to_datetime(["2026-01-01", None]), "f": pd.array([True, None], "boolean")})
    results = [KB.run(frame.loc[row].to_dict()) for row in (0, 1)]
    assert [(each.best("d_read"), each.best("f_read")) for each in results] == [
        (NEW_YEAR, True),
        (None, None),
    ]


def test_only_a_table_is_told_of_its_options():
    with pytest.raises(expert.AnswerError, match=r"could be 3 April 2026 or 4 March 2026.*2026-03-01"):
        KB.run({"d": "03/04/2026"})
    assert 'dates="dmy"' in KB.run_table({"d": ["03/04/2026"]})["error"][0]


HOUSEHOLD = expert.loads("""
table with missing "-999", "NA"
context member
attribute born of member: date
attribute income of member: number
attribute first: date = min(born for member)
attribute total: number = sum(income for member)
goal first, total
""")


def test_instances_are_read_alike_however_they_are_held():
    members = [{"born": "03/04/2026", "income": -999}, {"born": "04/04/2026", "income": 5}]
    for column in ([members], [json.dumps(members)], pa.array([members])):
        row = rows_of(HOUSEHOLD.run_table({"member": column}, dates="dmy"))[0]
        assert (row["first"], row["total"], row["error"]) == (date(2026, 4, 3), None, None)
    for raw in ('[{"income": 5}]', np.array([{"income": 5, "born": None}])):
        assert HOUSEHOLD.run({"member": raw}).best("total") == 5


def test_an_empty_field_of_an_instance_is_still_to_be_asked():
    column = [[{"born": None, "income": 5}]]
    for table in ({"member": column}, pa.table({"member": column})):
        assert rows_of(HOUSEHOLD.run_table(table, next=True))[0]["next"] == "member[1].born"


@pytest.mark.parametrize("raw", [float("nan"), pd.NA, "", "?", "unknown", "NA"], ids=repr)
def test_an_unknown_list_has_no_instances_and_no_facts(raw):
    assert HOUSEHOLD.run({"member": raw}).best("total") is None
    kb = expert.loads(
        'table with missing "NA"\npredicate guest(who)\nattribute n: number = count(?w where guest(?w))'
    )
    assert [kb.run({"guest": raw}).best("n")] == kb.run_table({"guest": [raw]})["n"] == [0]


def test_a_marker_stays_unknown_once_a_decision_table_reuses_results():
    kb = expert.loads("""
table with missing "-999"
attribute weight: number
attribute heavy: yes/no
table sizes
    | weight | then heavy |
    | < 5    | no         |
    | -      | yes        |
""")
    for _ in range(200):
        assert (kb.run({"weight": -998}).best("heavy"), kb.run({"weight": -999}).best("heavy")) == (
            False,
            None,
        )


def test_a_case_that_version_1_saved_keeps_its_known_answers(command, tmp_path):
    (tmp_path / "rules.kb").write_text(SOURCE)
    # As `Session.save` wrote it, after the text "?" and the number -999 had been taken as answers.
    (tmp_path / "saved.json").write_text('{\n  "t": "?",\n  "n": -999,\n  "d": null\n}\n')
    ran = command("run", "rules.kb", "saved.json", "--json")
    found = json.loads(ran.out)["conclusions"]
    assert [found[key] for key in ("t_read", "n_read", "d_read")] == [
        [{"value": "?", "cf": 1}],
        [{"value": -999, "cf": 1}],
        [],
    ]
    assert "t: ? is taken as it stands" in ran.err
    command("consult", "rules.kb", "--case", "saved.json", stdin="save again.json\nquit\n")
    assert json.loads((tmp_path / "again.json").read_text()) == {"t": {"?": 1}, "n": {"-999": 1}, "d": None}


@pytest.mark.parametrize("name", ["case.json", "case.jsonl"])
def test_a_question_mark_is_unknown_in_each_kind_of_json(name, command, tmp_path):
    (tmp_path / "rules.kb").write_text('attribute t: text\nif t is unknown then advise "Ask."')
    (tmp_path / name).write_text('{"t": "?"}\n')
    assert "Ask." in command("run", "rules.kb", name, "--json").out


SENSOR = """
table with missing "-999", "NA"
attribute y: series of number {}
model m: kalman
    states = [level]  sensors = [y]  start = [0]  start_covariance = [[1]]  transition = [[1]]
    process_noise = [[1]]  observation = [[1]]  observation_noise = [[1]]
    given y
attribute level: number = mean(m.level)
attribute is_read: yes/no = y is known
goal level, is_read
"""


@pytest.mark.slow
@pytest.mark.parametrize("limits", ["", "0..100"])
@pytest.mark.parametrize(
    "raw",
    [
        "2, -999, 8",
        "2, na, 8",
        "2, -999.0, 8",
        [2, -999, 8],
        [2, "NA", 8],
        [2, "-999", 8],
        np.array([2, -999, 8], np.float32),
        pd.Series([2.0, -999, 8]),
    ],
    ids=repr,
)
def test_a_marker_in_a_series_is_a_gap(raw, limits):
    kb, cells = expert.loads(SENSOR.format(limits)), np.empty(1, object)
    cells[0] = raw
    # After 2 the mean is 1. Two steps later its variance is 5/2, so the gain is 5/7.
    assert [kb.run({"y": raw}).best("level"), *kb.run_table({"y": cells})["level"]] == [6, 6]


def test_a_marker_is_a_gap_however_the_series_arrives():
    kb = expert.loads(SENSOR.format(""))
    session = kb.session()
    for reading in (2, -999, 8):
        session.append("y", reading)
    assert session.result().best("level") == 6
    series = [[2.0, -999, 8], [-999, -999, -999]]
    for table in ({"y": series}, {"y": np.array(series)}, pa.table({"y": series})):
        rows = rows_of(kb.run_table(table))
        assert [(row["level"], row["is_read"]) for row in rows] == [(6, True), (0, False)]


def test_a_marker_among_symbols_is_a_gap_unless_it_is_one_of_them():
    kb = expert.loads("""
table with missing "-999", "NA"
attribute y: series of eu, na
attribute is_read: yes/no = y is known
""")
    assert [kb.run({"y": [each]}).best("is_read") for each in (-999, "-999", "NA")] == [False, False, True]


PAYMENTS = """
table with missing "-999", "9999", "NA", "1900-01-01"
predicate pay(who: text, amount: number, day: date)
attribute total: number = sum(?a where pay(_, ?a, _))
"""


@pytest.mark.parametrize("marker", [-999, "-999", -999.0, 9999], ids=repr)
def test_a_marker_is_an_ordinary_argument_of_a_fact(marker):
    kb, row = expert.loads(PAYMENTS), ["NA", marker, date(1900, 1, 1)]
    for count in (0, 200):
        rows = [*([f"p{each}", 1, "2026-01-01"] for each in range(count)), row]
        assert kb.run({"pay": rows}).best("total") == count + float(marker)
        assert list(kb.run_table({"pay": [rows]})["total"]) == [count + float(marker)]
    session = kb.session()
    session.add("pay", *row)
    assert session.result().best("total") == float(marker)


def test_a_marker_is_an_ordinary_cell_in_a_file_of_facts(tmp_path):
    (tmp_path / "pay.csv").write_text("who,amount,day\nann,1,2026-01-01\nNA,-999,1900-01-01\n")
    kb = expert.loads(f'{PAYMENTS}facts pay from "pay.csv"', folder=tmp_path)
    assert kb.run({}).best("total") == -998


def test_a_question_about_a_value_that_is_spelt_like_a_marker_can_be_answered():
    session = expert.loads("""
table with missing "99"
predicate is_open(room: number) ask "Is {room} open?"
attribute go: yes/no
goal go
if is_open(99) then go
""").session()
    session.answer(session.next_question().key, True)
    assert session.result().best("go") is True
