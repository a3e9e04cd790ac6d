"""Markov chains over letters, words and symbols."""

import math
from collections import Counter

import pytest

import expert
from expert.beliefs import Grid, Specification
from expert.beliefs.conformance import check_model
from expert.beliefs.markov import build
from tests.support.helpers import interview

TEXTS = ["the cat sat", "the dog sat down", "a cat ran", "the cat ran"]


def chain(options, texts=TEXTS):
    listed = ", ".join(f'"{each}"' for each in texts)
    return expert.loads(f"model m: markov {options} texts = [{listed}] given text goal m.next")


def interpolated(before, word, order, smoothing):
    """Straight from the definition, counting afresh each time."""
    if order < 0:
        return 1 / (len({word for text in TEXTS for word in text.split()}) + 2)
    followers = []
    for text in TEXTS:
        whole = ["^"] * order + text.split() + ["_end"]
        context = (["^"] * order + before)[len(before) :]
        followers += [whole[n + order] for n in range(len(whole) - order) if whole[n : n + order] == context]
    shorter, spare = interpolated(before, word, order - 1, smoothing), smoothing * len(set(followers))
    return (followers.count(word) + spare * shorter) / (len(followers) + spare) if followers else shorter


@pytest.mark.parametrize("order", [0, 1, 2, 3])
@pytest.mark.parametrize("text", ["The cat", "a dog, sat!", "the zebra ran"])
def test_scores_and_predictions_follow_the_definition(order, text):
    result = chain(f"order = {order} smoothing = 0.5").run({"text": text})
    words = [word.strip(",!") for word in text.lower().split()]
    expected = sum(math.log(interpolated(words[:n], word, order, 0.5)) for n, word in enumerate(words))
    assert result.log_likelihood("m") == pytest.approx(expected)
    chances = result.marginals("m")["next"]
    assert chances == pytest.approx({word: interpolated(words, word, order, 0.5) for word in chances})
    assert sum(chances.values()) == pytest.approx(1)


@pytest.mark.parametrize("smoothing", [0.0, 1.0])
@pytest.mark.parametrize("units", ["letters", "words", "symbols"])
def test_it_conforms(units, smoothing):
    rows = [["a", "a", "b", "3"], ["a", "b", "a", "1"], ["_gap", "b", "b", "2"]]
    source = {"counts": Grid(["2", "1", "next", "count"], rows)} if units == "symbols" else {"texts": TEXTS}
    check_model(
        build(Specification({"units": units, "smoothing": smoothing, **source})), texts=["the cat", "a z"]
    )


def test_samples_are_seeded_and_as_frequent_as_they_are_probable():
    kb = chain("smoothing = 0")
    texts = list(kb.sample(4000, seed=3)["text"])
    assert texts == list(kb.sample(4000, seed=3)["text"]) != list(kb.sample(4000, seed=4)["text"])
    for text, count in Counter(texts).items():
        result = kb.run({"text": text})
        chance = math.exp(result.log_likelihood("m")) * result.probability("m.next", "_end")
        assert count / 4000 == pytest.approx(chance, abs=0.025)


def test_smoothed_samples_follow_the_model_but_for_what_has_no_spelling():
    kb = chain("")
    chances = kb.run().marginals("m")["next"]
    known = 1 - chances.pop("_other")
    firsts = Counter([*text.split(), "_end"][0] for text in kb.sample(4000, seed=0)["text"])
    assert {word: count / 4000 for word, count in firsts.items()} == pytest.approx(
        {word: chance / known for word, chance in chances.items()}, abs=0.02
    )


def test_letters_keep_their_spaces():
    kb = chain("units = letters order = 4 smoothing = 0", ["An  owl"])
    assert list(kb.sample(2, seed=0)["text"]) == ["an owl"] * 2
    assert kb.run({"text": "AN"}).probability("m.next", "space") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "exactly one of"),
        ('texts = ["a"] order = 1.5', "whole number"),
        ('texts = ["a"] units = lines', "letters, words or symbols"),
        ('texts = ["a"] smoothing = -1', "from 0 up"),
        ('texts = ["!"]', "no words"),
        ("counts =\n| a | b | 1 |\n| b | a | 1 |\n", "headings"),
        ("counts =\n| before | next | count |\n| a b | c | 1 |\n", "not one of this model's words"),
        ("counts =\n| before | next | count |\n| a | c | often |\n", "not a count"),
        ("counts =\n| before | next | count |\n| _end | c | 1 |\n", "out of place"),
    ],
)
def test_faults_are_named(options, message):
    with pytest.raises(expert.LoadError, match=message):
        expert.loads(f"model m: markov {options} goal m.next")


@pytest.mark.parametrize(
    ("before", "sound", "word"),
    [
        ("I am", "firsty", "thirsty"),
        ("the", "firsty", "first"),
        ("at six", "firsty", "thirty"),
        ("in the", "dessit", "desert"),
        ("have some", "dessit", "dessert"),
        ("I wonder", "wevver", "whether"),
        ("nice", "wevver", "weather"),
    ],
)
def test_context_decodes_a_noisy_word(before, sound, word):
    keys, session = interview(expert.load("speech"), {"before": before, "sound": sound})
    assert (session.result().best("word"), keys) == (word, ["sound", "before"])
