"""What means something else in other languages is read as it is meant, or refused with how to write it."""

import pytest

import expert
from expert.authoring.formatting import formatted
from tests.support.helpers import load_errors

DECLARED = """
attribute pay: number
attribute page: text
attribute part: text
attribute tier: one of gold, silver, None
attribute faults: any of pads, discs
attribute hit: yes/no
"""


def refusal(text):
    (fault,) = load_errors(DECLARED + text)
    return f"{fault.message}. {fault.suggestion}"


def table(cell, *others):
    rows = "".join(f"| {each} | no |\n" for each in (*others, "-"))
    return f"table t\n| page | then hit |\n| {cell} | yes |\n{rows}"


def hits(text, pages):
    kb = expert.loads(DECLARED + text)
    return [page for page in pages if kb.run({"page": page}).best("hit")]


@pytest.mark.parametrize(
    "expression",
    [
        "min(pay, 50,270)",
        "max(0, pay - 12,570)",
        "MAX(0,pay-12,570)",
        "min(1,234,567, pay)",
        "max(pay - 12,570.50, 0)",
        "min(pay, 1,23,456)",
        "min(pay, -1,500 * 2)",
        "max(0, min(pay, 50,270) - 5)",
    ],
)
@pytest.mark.parametrize(
    "statement",
    [
        "attribute x: number = {}\nif x > 1 then hit",
        "if {} > 1 then hit",
        "table t\n| pay | then hit |\n| > {} | yes |",
        "table t\n| {} | then hit |\n| > 1 | yes |",
    ],
)
def test_a_thousands_separator_in_min_or_max_is_refused_and_formatting_keeps_it(expression, statement):
    text = statement.format(expression)
    assert "could be one number or two. Write one number with no separators" in refusal(text)
    if "|" in text:
        assert "could be one number or two" in refusal(formatted(text))
    else:
        with pytest.raises(expert.LoadError, match="could be one number or two"):
            formatted(text)


def test_thousands_that_a_space_has_parted_are_refused_where_they_start_with_zero():
    assert "thousands of one number" in refusal("if min(pay, 50, 000) > 1 then hit")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("min(pay, 50, 270)", 50),
        ("min(pay * 2,100)", 100),
        ("max(0,100)", 100),
        ("min(pay,100,20)", 20),
        ("min(pay,5,1000)", 5),
        ("min(pay, (5),100)", 5),
        ("count(?n where e(1,?n)) + score(pay in (1,900))", 2),
    ],
)
def test_other_commas_between_digits_part_arguments(expression, value):
    text = f"{DECLARED}predicate e(a: number, b: number)\nfact e(1,100)\nattribute x: number = {expression}"
    for each in (text, formatted(text)):
        assert expert.loads(each).run({"pay": 900}).best("x") == value


@pytest.mark.parametrize("word", ["null", "NULL", "None", "nil", "NaN", "undefined"])
@pytest.mark.parametrize(
    "premise",
    ["page = {}", "page != {}", "page is {}", "page is not {}", "page in (a, {})", "pay = {}", "{} = page"],
)
def test_a_comparison_with_null_says_how_to_test_for_a_missing_value(word, premise):
    assert " is unknown" in refusal(f"if {premise.format(word)} then hit")


@pytest.mark.parametrize(
    "text",
    [
        "if trim(page) = null then hit",
        "if tier = null then hit",
        "predicate mail(who, address)\nif mail(?w, ?a) and ?a != null then hit",
        "if hit then part is null",
        "attribute x: text default null",
        'attribute x: text = when(hit, "a", null)',
        'attribute x: text = when(hit, NULL, "a")',
        'if pay > 0 then part is when(hit, "a", when(pay > 1, "b", null))',
        'attribute x: text = upper(when(hit, "a", null))',
        'if page = when(pay > 0, "a", null) then hit',
        'predicate mail(who)\nif pay > 0 then mail(when(hit, "a", null))',
        "table t\n| pay | then part |\n| 1 | NULL |",
        *map(table, ["null", "NULL", "!= null", "= null", "a, null", "a or null", "N/A", "NaN", "?"]),
        *map(table, ["is null", "IS NOT NULL"]),
    ],
)
def test_null_is_refused_wherever_it_would_be_a_text(text):
    assert "unknown" in refusal(text)


def test_null_is_refused_in_a_query():
    result = expert.loads('predicate mail(who, address)\nfact mail(ann, "a@b")').run({})
    with pytest.raises(expert.LoadError, match="null would be read as a text"):
        result.query("mail(?w, ?a) and ?a != null")


def test_one_null_does_not_excuse_another():
    assert len(load_errors(f"{DECLARED}table t\n| page | then part |\n| null | null |")) == 2


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ('if page = "null" then hit', "null"),
        ("if page = none then hit", "none"),
        ('attribute x: text = when(page = a, "b", null)\nif x = null then hit', "c"),
        ('attribute x: text = when(page = a, "b", "null")\nif length(x) = 4 then hit', "c"),
        ("attribute x: text default null\nif page = a then x is b\nif x = null then hit", "c"),
        ("if part = None then hit\nif page = c then part is None", "c"),
        ("if page = c then tier is None\nif text(tier) = None then hit", "c"),
        (
            "predicate next(a, b)\nfact next(c, nil)\nif page is ?p and next(?p, ?n) and ?n = nil then hit",
            "c",
        ),
        (table('"null"'), "null"),
    ],
)
def test_a_word_like_null_stays_a_text_where_that_is_meant(text, page):
    assert hits(text, [page, "a"]) == [page]


@pytest.mark.parametrize(
    ("premise", "expected"),
    [
        ('"shop.example" in page', ["shop.example", "https://shop.example/a"]),
        ('"shop.example" not in page', ["SHOP.EXAMPLE"]),
        ('"SHOP" in upper(page)', ["shop.example", "https://shop.example/a", "SHOP.EXAMPLE"]),
        ('page is ?p and "/a" in ?p', ["https://shop.example/a"]),
        ('"shop.example" in (page)', ["shop.example"]),
        ('page in ("shop.example")', ["shop.example"]),
        ('page in (  # ours\n"shop.example")', ["shop.example"]),
    ],
)
def test_a_quoted_text_in_another_is_a_part_of_it(premise, expected):
    assert (
        hits(f"if {premise} then hit", ["shop.example", "https://shop.example/a", "SHOP.EXAMPLE"]) == expected
    )


@pytest.mark.parametrize(
    "premise",
    ["part in page", "part not in page", 'part in "a, b"', "lower(part) in lower(page)", "tier in page"],
)
def test_in_is_refused_before_any_other_text(premise):
    assert "contains(TEXT, PART)" in refusal(f"if {premise} then hit")


@pytest.mark.parametrize("premise", ["pads in faults", '"pads" in faults', "tier in gold", 'tier in "gold"'])
def test_in_still_tests_a_listed_value(premise):
    kb = expert.loads(f"{DECLARED}if {premise} then hit")
    assert kb.run({"faults": ["pads"], "tier": "gold"}).best("hit")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((each, ["gold"]) for each in ["'gold'", "‘gold’", "“gold”", "`gold`", "«gold»"]),
        *(
            (each, ["gold", "silver"])
            for each in ["gold or silver", "gold OR silver", "'gold', 'silver'", "'gold' or 'silver'"]
        ),
        ("tin, gold or silver", ["gold", "silver", "tin"]),
        ("tin, gold, or silver", ["gold", "silver", "tin"]),
        ("'O'Brien', 'a, b'", ["O'Brien", "a, b"]),
        ('"09:00".."17:00"', ["12:30"]),
    ],
)
def test_a_text_cell_is_read_as_it_is_meant(cell, expected):
    pages = ["gold", "silver", "tin", "O'Brien", "a, b", "12:30", "18:00"]
    assert hits(table(cell), pages) == hits(formatted(table(cell)), pages) == expected


@pytest.mark.parametrize(
    "cell",
    [
        *("Bed and breakfast", "O'Brien", "'Tis the season", "rock 'n' roll", "Lost or stolen", "OR", "None"),
        *("NA", "09:00", "09:00-17:00", "Wait...", "../up", "≥65", "[draft]", "is it on", "in stock"),
    ],
)
def test_a_plain_text_cell_matches_itself(cell):
    assert hits(table(cell), [cell, "other"]) == [cell]


@pytest.mark.parametrize(
    ("cell", "hint"),
    [
        *(
            (each, '"09:00".."17:00"')
            for each in ["09:00..17:00", "09:00 .. 17:00", "A-1..A-9", "[1..5]", "09:00.."]
        ),
        (">= 09:00", '"09:00"'),
        ("≥ 09:00", '"09:00"'),
        ("≠ gold", '!= "gold"'),
        ("[gold, silver]", "gold, silver"),
        ("in (gold, silver)", "no brackets"),
        ("!= 'gold'", "double quotes"),
    ],
)
def test_a_text_cell_that_looks_like_a_test_is_refused(cell, hint):
    assert hint in refusal(table(cell))


def test_or_is_refused_where_one_of_its_sides_has_a_row_too():
    assert 'write: Cash, card. For one text, write "Cash or card"' in refusal(table("Cash or card", "Cash"))


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("'gold'", "gold"),
        *((each, each) for each in ["gold or silver", "09:00..17:00", "N/A", "None", "A + B"]),
    ],
)
def test_a_concluded_text_only_loses_its_quotes(cell, text):
    result = expert.loads(f"{DECLARED}table t\n| then part | advise |\n| {cell} | {cell} |").run({})
    assert (result.best("part"), result.advice) == (text, [cell])


def test_a_join_of_two_attributes_is_not_one_text():
    text = "attribute x: text\ntable t\n| then x |\n| {} |"
    assert "(page + part)" in refusal(text.format("page + part"))
    kb = expert.loads(DECLARED + text.format("(page + part)"))
    assert kb.run({"page": "a", "part": "b"}).best("x") == "ab"
