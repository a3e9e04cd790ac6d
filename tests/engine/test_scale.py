"""Large knowledge bases and cases come out right, with no recursion to run out of."""

import json
import pickle

import pytest

import expert
from tests.support.helpers import asked, flags

pytestmark = pytest.mark.slow


def chain(length, closing=""):
    rules = "".join(f"if s{number} then s{number + 1}\n" for number in range(length))
    return expert.loads(
        flags(" ".join(f"s{number}" for number in range(length + 1))) + rules + f"goal s{length} {closing}"
    )


def test_a_chain_of_ten_thousand_rules_loads_runs_and_explains():
    kb = pickle.loads(pickle.dumps(chain(10_000)))
    session = kb.session()
    assert session.next_question().key == "s0"
    assert len(session.next_question().why().children) == 10_001
    assert str(session.result().why_not("s10000")).count("it did not fire") == 10_000
    session.answer("s0", {"yes": 0.9})
    assert session.result().certainty("s10000") == 0.9
    explanation = session.result().how("s10000")
    assert (
        str(explanation).count("0.9 × 1 = 0.9")
        == json.dumps(explanation.to_dict()).count('"kind": "rule"')
        == 10_000
    )


def test_a_long_cycle():
    kb = chain(1500, "attribute start: yes/no if start then s0 cf 0.8 if s1500 then s0")
    assert kb.run().next.key == "start"
    assert kb.run({"start": True}).certainty("s1500") == 0.8


def test_long_premises_and_sums():
    names = [f"a{number}" for number in range(3000)]
    kb = expert.loads(
        "".join(f"attribute {name}: number\n" for name in names)
        + f"attribute total: number = {' + '.join(names)} attribute each: yes/no = {' and '.join(f'{name} > 0' for name in names)}"
    )
    assert kb.run(dict.fromkeys(names, 0.1)).conclusions == {"total": [(300, 1)], "each": [(True, 1)]}


def test_a_long_decision_table():
    rows = "".join(f"| <= {number} | n * {number} |\n" for number in range(3000))
    kb = expert.loads(f"attribute n: number attribute x: number table t\n| n | then x |\n{rows}")
    assert kb.run_table({"n": [0, 2500.5, 3000]})["x"] == [0, 2500.5 * 2501, None]


def test_a_long_table_with_many_exceptions():
    numbers = range(1000)
    kb = expert.loads(
        flags(" ".join(f"e{number}" for number in numbers))
        + "attribute n: number attribute x: number default -1 table t\n| n | then x |\n"
        + "".join(f"| <= {number} | {number} |\n" for number in numbers)
        + "".join(f'rule overrides t: if e{number} then advise "{number}"\n' for number in numbers)
    )
    assert [kb.run(case).best("x") for case in ({"n": 6.5}, {"n": 6.5, "e999": True}, {})] == [7, -1, None]
    assert asked(kb, {"n": 6.5, "e2": True}, goals=["x"])[:4] == ["n", "e0", "e1", "e2"]


def test_many_rules_that_ask_whether_a_wide_attribute_is_known():
    numbers = range(2000)
    kb = expert.loads(
        flags("a " + " ".join(f"x{number}" for number in numbers))
        + "".join(f"if k is known then x{number} cf 0.5\n" for number in numbers)
        + f"attribute k: any of {', '.join(f'v{number}' for number in numbers)} if a then k is v1999"
    )
    assert [kb.run({"a": a}).certainty("x0") for a in (True, False)] == [0.5, 0]


def test_a_wide_goal_is_asked_about_in_the_order_of_its_rules():
    numbers = range(2000)
    kb = expert.loads(
        flags(" ".join(f"a{number}" for number in numbers))
        + f"attribute k: one of {', '.join(f'v{number}' for number in numbers)}\n"
        + "".join(f"if a{number} then k is v{1999 - number}\n" for number in numbers)
    )
    assert asked(kb, {"a30": True}) == [f"a{number}" for number in range(31)]


def test_thousands_of_instances():
    kb = expert.loads(
        "context item attribute price of item: number attribute total: number = sum(price for item)"
    )
    result = kb.run({"item": [{"price": 0.1}] * 5000 + [{}]})
    assert result.next.key == "item[5001].price"
    assert kb.run({"item": [{"price": 0.1}] * 5000}).best("total") == 500


def test_many_instances_with_many_rules():
    rules = "".join(f"if price > {number} then dear cf 0.01\n" for number in range(300))
    kb = expert.loads(f"context item attribute price of item: number attribute dear of item: yes/no {rules}")
    result = kb.run({"item": [{"price": number % 3} for number in range(3000)]})
    assert [result.certainty(f"item[{number}].dear") for number in (2998, 2999, 3000)] == [0, 0.01, 0.0199]
