"""What a model has not been told never becomes a confident answer."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import expert
from expert.api.internals import restore_entries, session_entries
from expert.cli import main

PUMP = """
attribute pressure: series of number
attribute trip: yes/no
model k: kalman
    states = [p]  start = [0]  start_covariance = [[1]]  transition = [[1]]  process_noise = [[1]]
    observation = [[1]]  observation_noise = [[1]]
    given observations = pressure
if pressure is known and mean(k.p) < 2 then trip and advise "Trip the pump." else not trip
goal trip, k.p
"""
EMPTY = [[], [None], [None, None, None], "?, ?, ?", [np.nan, np.nan]]
OBSERVED = [[1.0], [None, 1.0], [1.0, None], "?, 1, ?"]


@pytest.mark.parametrize(
    "series", [*EMPTY, *OBSERVED, np.array([np.nan]), pd.Series([], dtype=float)], ids=repr
)
def test_a_series_is_known_once_it_has_an_observation(series):
    kb, expected = expert.loads(PUMP), any(series is each for each in OBSERVED)
    result = kb.run({"pressure": series})
    assert (result.best("trip"), bool(result.advice)) == (expected, expected)
    assert kb.session({"pressure": series}).result().best("trip") is expected
    assert kb.session({"pressure": series}).next_question() is None


def test_every_kind_of_table_agrees(tmp_path, capsys):
    kb, cells = expert.loads(PUMP), [[None], [1.0], [], [None, 1.0], None, [None, None], []]
    expected = [False, True, False, True, False, False, False]
    for table in (pd.DataFrame({"pressure": cells}), pl.DataFrame({"pressure": cells})):
        assert list(kb.run_table(table)["trip"]) == expected
    (tmp_path / "pump.kb").write_text(PUMP)
    (tmp_path / "log.csv").write_text('id,pressure\n1,"?, ?"\n2,"?, 1"\n3,?\n')
    assert (
        main(["run", str(tmp_path / "pump.kb"), str(tmp_path / "log.csv"), "-o", str(tmp_path / "o.jsonl")])
        == 0
    )
    assert [json.loads(row)["trip"] for row in (tmp_path / "o.jsonl").read_text().splitlines()] == [
        False,
        True,
        False,
    ]


def test_a_series_of_symbols_with_no_model():
    kb = expert.loads("attribute s: series of a, b\nattribute seen: yes/no = s is known\ngoal seen")
    cells = [[None], ["b"], [], [None, "a"]] * 3
    assert [kb.run({"s": each}).best("seen") for each in cells] == [False, True] * 6
    assert list(kb.run_table(pd.DataFrame({"s": cells}))["seen"]) == [False, True] * 6


def test_gaps_still_count_as_steps():
    session = expert.loads(PUMP).session()
    for steps in (1, 2, 3):
        session.append("pressure", None)
        assert session.result().sd("k.p") == pytest.approx(steps**0.5)
        assert session.result().advice == []
    assert "pressure gave no evidence: it has no observation" in str(session.result().how("k.p"))
    before = session_entries(session)
    session.append("pressure", 1)
    assert session.result().mean("k.p") == pytest.approx(4 / 5)
    assert session.result().advice == ["Trip the pump."]
    restore_entries(session, before)
    session.append("pressure", None)
    assert session.result().advice == []


WEAR = """
model m: hmm
    states = [ok, worn, failed]
    transition = [[0.9, 0.1, 0], [0, 0.9, 0.1], {}]
    {}
    given all
goal m.state
"""


@pytest.mark.parametrize("emission", ["", "mean = [1, 2, 3]  sd = [1, 1, 1]"])
@pytest.mark.parametrize(("last_row", "ruled_out"), [("[0, 0, 1]", "ok and worn"), ("[0, 0.5, 0.5]", "ok")])
def test_a_start_is_needed_where_the_stationary_distribution_rules_a_state_out(emission, last_row, ruled_out):
    with pytest.raises(
        expert.LoadError, match=rf"(?s)needs a start.*rules out {ruled_out}\n.*start = \[1, 0, 0\]"
    ):
        expert.loads(WEAR.format(last_row, emission))
    kb = expert.loads(WEAR.format(last_row, f"{emission}  start = [1, 0, 0]"))
    assert kb.run({}).probability("m.state", "ok") == 1


def test_a_chain_that_comes_back_to_every_state_needs_no_start():
    result = expert.loads(WEAR.format("[0.1, 0, 0.9]", "")).run({})
    assert result.probability("m.state", "ok") == pytest.approx(1 / 3)


CART = """
context cart
attribute radar{}: series of number
attribute wheel of cart: series of number
attribute thrust of cart: series of number
model k of cart: kalman
    states = [x]  sensors = [radar, wheel]  controls = [thrust]  control_gaps = zero
    start = [0]  start_covariance = [[100]]  transition = [[1]]  process_noise = [[1]]
    observation = [[1], [1]]  observation_noise = [[1, 0], [0, 1]]  control = [[1]]
    given all
goal k.x
"""


@pytest.mark.slow
def test_an_append_cannot_land_before_another_sensors_last_step():
    kb = expert.loads(CART.format(" of cart"))
    session = kb.session()
    for step in range(60):
        session.append("cart[1].radar", step)
    answers = session.answers
    with pytest.raises(
        expert.AnswerError, match=r"step 1, but cart\[1\].radar is already at step 60.*\(59 .*None"
    ):
        session.append("cart[1].wheel", 70)
    assert session.answers == answers
    for _ in range(59):
        session.append("cart[1].wheel", None)
    session.append("cart[1].wheel", 70)
    session.append("cart[2].wheel", 5)
    whole = kb.run({"cart[1].radar": list(range(60)), "cart[1].wheel": [None] * 59 + [70]})
    assert session.result().mean("cart[1].k.x") == pytest.approx(whole.mean("cart[1].k.x"))


def test_controls_may_run_ahead_or_lag_by_one_step():
    kb = expert.loads(CART.format(" of cart"))
    kb.session({"cart[1].thrust": [1] * 9}).append("cart[1].radar", 1)
    kb.session({"cart[1].radar": [1, 2]}).append("cart[1].thrust", 1)
    with pytest.raises(expert.AnswerError, match="already at step 3"):
        kb.session({"cart[1].radar": [1, 2, 3]}).append("cart[1].thrust", 1)


def test_a_shared_or_assumed_sensor_counts_too():
    kb = expert.loads(CART.format(""))
    for session, key in [
        (kb.session({"radar": [1, 2]}), "cart[2].wheel"),
        (kb.session({"cart[2].wheel": [1, 2]}), "radar"),
        (kb.session(assume={"radar": [1, 2]}), "cart[1].wheel"),
    ]:
        with pytest.raises(expert.AnswerError, match="already at step 2"):
            session.append(key, 1)


DAYS = pd.to_datetime(["2026-01-01", "2026-01-02", "2026-01-09", "2026-01-10"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("index", "problem"),
    [
        (DAYS, "no regular frequency: it jumps from 2026-01-02.*NaN for a gap"),
        (DAYS.tz_localize("Europe/Berlin"), "no regular frequency"),
        (DAYS.to_period("D"), "no regular frequency"),
        (DAYS - DAYS[0], "no regular frequency"),
        (pd.Index(DAYS.date), "no regular frequency"),
        (DAYS.astype("timestamp[us][pyarrow]"), "no regular frequency"),
        (pd.MultiIndex.from_product([["p7"], DAYS]), "no regular frequency"),
        (pd.date_range("2026-01-01", periods=4)[::-1], "does not rise"),
        (DAYS[[0, 0, 1, 1]], "does not rise"),
        (pd.to_datetime(["2026-01-01", None, "2026-01-03", "2026-01-04"]), "missing time"),
    ],
)
def test_readings_at_uneven_times_are_refused(index, problem):
    kb, series = expert.loads(PUMP), pd.Series([1.0, 2, 3, 4], index)
    with pytest.raises(expert.AnswerError, match=problem):
        kb.run({"pressure": series})
    cells = np.empty(2, object)
    cells[0], cells[1] = series, [1.0]
    errors = kb.run_table(pd.DataFrame({"pressure": cells}))["error"]
    assert "its time index" in errors[0]
    assert pd.isna(errors[1])


@pytest.mark.parametrize(
    "index",
    [
        pd.DatetimeIndex(list(pd.date_range("2026-03-27", periods=4, freq=step, tz="Europe/Berlin")))
        for step in ("7min", "D", "B", "MS")
    ]
    + [pd.period_range("2026-01", periods=4, freq="M"), pd.Index([3, 9, 4, 1])],
)
def test_readings_at_regular_times_are_steps(index):
    kb = expert.loads(PUMP)
    given = kb.run({"pressure": pd.Series([1.0, 2, 3, 4], index)})
    assert given.mean("k.p") == kb.run({"pressure": [1, 2, 3, 4]}).mean("k.p")


@pytest.mark.slow
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("months", [1, 3, 12])
@pytest.mark.parametrize("start", ["2026-01-15", "2026-01-30 09:30", "2027-01-29", "2025-12-02"])
def test_readings_on_one_day_of_the_month_are_steps(start, months, zone):
    kb, first = expert.loads(PUMP), pd.Timestamp(start, tz=zone)
    times = [first + pd.DateOffset(months=months * step) for step in range(6)]
    readings = [1.0, 2, 3, 4, 5, 6]
    expected = kb.run({"pressure": readings}).mean("k.p")
    for index in (times, [each.date() for each in times]):
        assert kb.run({"pressure": pd.Series(readings, index)}).mean("k.p") == expected
    for late in (pd.DateOffset(months=1), pd.DateOffset(days=-3), pd.DateOffset(hours=2)):
        with pytest.raises(expert.AnswerError, match="no regular frequency"):
            kb.run({"pressure": pd.Series(readings, [*times[:-1], times[-1] + late])})


@pytest.mark.parametrize(("start", "step"), [("2026-01-02", "D"), ("2026-01-01", "h")])
def test_two_sensors_must_agree_on_the_times_of_their_steps(start, step):
    kb = expert.loads(CART.format(" of cart"))
    radar = pd.Series(1.0, pd.date_range("2026-01-01", periods=4))
    wheel = pd.Series(2.0, pd.date_range(start, periods=4, freq=step))
    assert kb.run({"cart[1].radar": radar, "cart[1].wheel": radar[:3]}).mean("cart[1].k.x") > 0
    with pytest.raises(expert.RuleError, match="one time index"):
        kb.run({"cart[1].radar": radar, "cart[1].wheel": wheel})


OVEN = """
attribute temp: number
attribute hot: yes/no
attribute smoke: yes/no
rule too_hot: if temp > 80 then hot
model m: bayes_net
    fault = 0.1
    hot = noisy_or(fault: 0.8, leak: 0.05)
    smoke = noisy_or(fault: 0.5, leak: 0.01)
    given hot, smoke
goal m.fault
"""


@pytest.mark.parametrize("others", [{}, {"smoke": True}])
def test_how_says_which_input_gave_no_evidence_and_why(others):
    kb = expert.loads(OVEN)
    text = str(kb.run({"temp": 40, **others}).how("m.fault"))
    for words in ("hot gave no evidence", "too_hot", "did not fire", "temp is 40", "`else`"):
        assert words in text
    assert "smoke gave no" not in text
    assert "not known whether temp > 80" in str(kb.run(others).how("m.fault"))
    assert "gave no evidence" not in str(kb.run({"temp": 90, **others}).how("m.fault"))
