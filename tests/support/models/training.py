"""Small tables, and naive Bayes trained on them."""

from expert.beliefs import Grid, Specification
from expert.beliefs.naive_bayes import build

TENNIS = """outlook, heat, humidity, wind, play; sunny, hot, high, weak, no; sunny, hot, high, strong, no;
overcast, hot, high, weak, yes; rain, mild, high, weak, yes; rain, cool, normal, weak, yes; rain, cool, normal, strong, no;
overcast, cool, normal, strong, yes; sunny, mild, high, weak, no; sunny, cool, normal, weak, yes; rain, mild, normal, weak, yes;
sunny, mild, normal, strong, yes; overcast, mild, high, strong, yes; overcast, hot, normal, weak, yes; rain, mild, high, strong, no"""
MIXED = """colour, size, weight, note, y; red, 1.5, 10.5, cheap pills now, a; red, 2.5, 14, buy cheap cheap pills, a; ?, 2, 11, ?, a;
blue, 4, 12, see you at noon, b; red, ?, 19, lunch at noon today, b; green, 7, 15, are you in, b; blue, 3, 1, now or never, ?"""


def grid(text):
    headings, *rows = [[cell.strip() for cell in row.split(",")] for row in text.split(";")]
    return Grid(headings, rows)


def trained(text, declared=(), **options):
    data = grid(text)
    return build(
        Specification(
            {"target": data.headings[-1], "data": data, **options},
            None,
            {each.name: each for each in declared}.get,
        )
    )
