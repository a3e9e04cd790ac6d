"""`run` looks common spellings up, and must read them as a session does, which parses every answer."""

from datetime import date
from random import Random

import pytest

import expert

SOURCE = """
context part
attribute n: number 0..100
attribute big: number default 3
attribute flag: yes/no
attribute usual: yes/no default yes
attribute colour: one of red, "1", "unknown"
attribute tags: any of a, b
attribute day: date
attribute word: text
attribute size of part: number
attribute label of part: text
attribute named: yes/no = word is "red" or n is 1
attribute total: number = sum(size for part)
goal n, big, flag, usual, colour, tags, day, word, named, total, label
"""
SPELLINGS = [
    *(True, False, None, 0, 1, 1.0, -1, 0.5, 101, 2**53 + 1, 10**400, float("nan"), float("inf")),
    *("1", "yes", "no", "red", " Red", "red 0.5", "a", "a, b", "unknown", "?", "", "other"),
    *(date(2024, 2, 29), "2024-02-29", "2023-02-29", [], ["a"], ["b", "a"], ["a", "a"], [1], ("a",)),
    *({"yes": 0.5}, {"yes": 1.5}, {"no": 0.5}, {"yes": 1}, {"red": 0.6, "1": 0.3}, {}),
]


def outcome(run, case):
    try:
        result = run(case)
        return result.to_dict(), str(result.how()), [result.best(key) for key in result.conclusions]
    except expert.ExpertError as error:
        return str(error)


@pytest.mark.slow
@pytest.mark.parametrize("markers", ["", 'table with missing 0.5, "other", "2024-02-29"'])
def test_each_spelling_gives_the_same_the_first_time_and_later(markers):
    kb = expert.loads(SOURCE + markers)
    cases = [{key: raw} for key in [*kb.inputs, "part", "Flag"] for raw in SPELLINGS]
    cases += [{"part": [{"size": raw}, {"size": 1, "label": raw}]} for raw in SPELLINGS]
    random = Random(0)
    valid = [
        case for case in cases if not isinstance(outcome(lambda each: kb.session(each).result(), case), str)
    ]
    cases += [dict(item for case in random.sample(valid, 5) for item in case.items()) for _ in range(100)]
    for case in cases:
        expected = outcome(lambda case: kb.session(case).result(), case)
        assert outcome(kb.run, case) == outcome(kb.run, case) == expected, case


def test_changing_a_case_afterwards_leaves_its_result_alone():
    kb = expert.loads(SOURCE)

    def case():
        return {"n": 1, "flag": {"yes": 0.5}, "tags": ["a"], "part": [{"size": 2, "label": "x"}]}

    result = kb.run(given := case())
    given["flag"]["yes"] = given["part"][0]["size"] = given["n"] = 0.25
    given["tags"].append("b")
    given["part"].append({})
    assert outcome(lambda _: result, None) == outcome(kb.run, case())
