"""Dates, texts, instances and advice that a table handles a column at a time give what single cases give."""

from datetime import date, datetime, timedelta
from random import Random

import numpy as np
import pyarrow as pa
import pytest

import expert
from tests.support.batch.random_tables import KINDS, columns_of, rows_of

pytestmark = pytest.mark.slow

RETURNS = """
context line ask first "Any?" ask "More?"
attribute email: text ask "?"
attribute ordered: date ask "?"
attribute limit: number ask "?"
attribute price of line: number 0.. ask "?"
attribute sku of line: text ask "?"
attribute total: number = sum(price for line where not starts_with(sku, "GC"))
attribute share: number = total / 7
attribute tiny: number = total / 700000000
attribute user: text = upper(left(trim(email), limit)) + text(length(email))
attribute deadline: date = add_months(ordered, 1)
attribute guess: number
rule hunch: if total > 50 then guess is share cf 0.6
rule late: if ordered is not 2024-01-31 then advise "Due {deadline}, {user}: {total}, {tiny}, {guess}."
rule near: if share > limit or share > 14.2857 then advise "{share} is over {limit}."
rule free: if price is 0 then advise "{sku} is free for {email}."
goal user, deadline, total
"""


def returns(count):
    random = Random(0)

    def line():
        price = random.choice([0.0, 100.0, 1e13, round(random.uniform(0, 90), 2)])
        return {"price": price, "sku": f"{random.choice(['GC', 'AB'])}{random.randrange(500)}"}

    def case():
        whole = {
            "email": random.choice(
                ["Unknown", " José@x.example", *[f"u{random.randrange(9999)}@x.example"] * 8]
            ),
            "ordered": date(2024, 1, 25) + timedelta(random.randrange(40)),
            "limit": random.choice([2.0, 5.0, 2.5, -1.0]),
            "line": [line() for _ in range(random.randrange(4))],
        }
        return {name: cell for name, cell in whole.items() if random.random() < 0.9}

    return [case() for _ in range(count)]


@pytest.mark.parametrize("kind", ["lists", "arrow", "pandas", "pandas from parquet", "polars"])
def test_a_table_gives_what_its_cases_give(kind):
    kb, cases = expert.loads(RETURNS), returns(300)
    rows = rows_of(kb.run_table(KINDS[kind](columns_of(cases))))
    for row, result in zip(rows, map(kb.run, cases), strict=True):
        assert row["error"] is None
        assert list(row["advice"]) == result.advice
        assert [row[goal] for goal in ("user", "deadline", "total")] == [
            result.best(goal) for goal in ("user", "deadline", "total")
        ]


def test_instances_stay_with_their_rows_in_a_long_table():
    kb, table = expert.loads(RETURNS), pa.table(columns_of(returns(997)))
    expected = kb.run_table(table).select(["total", "advice"]).to_pylist()
    found = kb.run_table(pa.concat_tables([table] * 40)).select(["total", "advice"])
    assert found.to_pylist() == expected * 40


DAY = date(2024, 2, 29)


@pytest.mark.parametrize(
    ("cells", "expected", "wrong"),
    [
        (pa.array([DAY, None, date.min], pa.date64()), [DAY, None, date.min], []),
        (pa.array(["2024-02-29", "", None]), [DAY, None, None], []),
        (pa.array(["2024-02-29", "2023-02-29", "?"]), [DAY, None, None], [1]),
        (pa.array(["2024-02-29", "0000-01-01"]), [DAY, None], [1]),
        (pa.array([datetime(2024, 2, 29), datetime(2024, 2, 29, 8)]), [DAY, None], [1]),
        (pa.array([datetime(2024, 2, 28, 23)], pa.timestamp("s", "Europe/Paris")), [DAY], []),
        (np.array(["2024-02-29", "NaT"], "datetime64[ns]"), [DAY, None], []),
        (np.array(["2024-02-29", "12024-01-01"], "datetime64[D]"), [DAY, None], [1]),
    ],
)
def test_a_column_of_dates(cells, expected, wrong):
    kb = expert.loads('attribute given: date ask "?" attribute same: date = given goal same')
    found = kb.run_table({"given": cells})
    assert list(found["same"]) == expected
    assert [row for row, error in enumerate(found["error"]) if error] == wrong


def test_functions_of_texts_over_many_blocks():
    kb = expert.loads("""
        attribute code: text ask "?" attribute part: text ask "?"
        attribute head: text = upper(left(code, 3))
        attribute tail: text = right(code, 2) + left(code, 1)
        attribute has: yes/no = contains(code, part)
        goal head, tail, has
    """)
    random, count = Random(0), 40_000
    codes = [
        f"{random.choice('ab')}{random.randrange(row + 1)}" if row % 50 else None for row in range(count)
    ]
    parts = [random.choice("12") if row < 1000 else str(row // 15_000) for row in range(count)]
    found = kb.run_table({"code": codes, "part": parts})
    assert found["head"] == [code and code[:3].upper() for code in codes]
    assert found["tail"] == [code and code[-2:] + code[0] for code in codes]
    assert found["has"] == [code and part in code for code, part in zip(codes, parts, strict=True)]


def test_numbers_that_rules_name_are_read_to_15_digits():
    kb = expert.loads("""
        attribute x: number ask "?" attribute named: yes/no = x is 0.3 or x in (1, 2) goal named
    """)
    cells = [0.1 + 0.2, 0.3, 0.31, 2.0, None]
    assert kb.run_table({"x": cells})["named"] == [True, True, False, True, None]
    assert [kb.run({"x": cell}).best("named") for cell in cells] == [True, True, False, True, None]
