"""Results and explanations as a notebook shows them."""

from xml.etree import ElementTree

import pytest

import expert

MARKUP = "<img src=x onerror=alert(1)> & $5"


def shown(thing):
    return ElementTree.fromstring(thing._repr_html_().replace("<details open>", "<details>"))


@pytest.mark.slow
@pytest.mark.parametrize("name", expert.examples())
def test_every_example_shows_each_goal(name):
    result = expert.load(name).run()
    headings = [each.text for each in shown(result).iter("b")]
    assert headings[: len(result.conclusions)] == list(result.conclusions)


def test_a_bar_is_as_long_as_its_certainty():
    result = expert.load("car").run({"symptom": "cranks", "gauge": "empty"})
    row = next(row for row in shown(result) if row[0].text == "out_of_fuel")
    assert "width:95.0%" in row[1][0][0].get("style")
    assert row[2].text == "0.95"
    assert result.next.prompt in "".join(shown(result).itertext())


def test_markup_in_an_answer_stays_text():
    kb = expert.loads('attribute a: text\nattribute b: text = a\ngoal b\nif a is known then advise "See {a}"')
    result = kb.run({"a": MARKUP})
    for tree in map(shown, [result, result.how()]):
        assert not list(tree.iter("img"))
        assert MARKUP in "".join(tree.itertext())
