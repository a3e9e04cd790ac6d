"""A decision table's column of remarks gives each row its reason."""

from pathlib import Path

import pytest

import expert
from expert.authoring.formatting import formatted
from tests.support.helpers import load_errors

DECLARED = 'attribute weight: number\nattribute postage: number\ntable rates "By weight"'
ROWS = [
    ["weight", "then postage", "{}", "cf"],
    ["", "", "Small parcels", ""],
    ["<= 2", "4", "Fits the slot, since 1,5 or 2.000 {mm}", "0.9"],
    ["<= 9", "7", "-", "-"],
    ["-", "-", "Large parcels", "-"],
    ["-", "60", "Rule #7", "-"],
]


def rows(heading):
    return [[heading if cell == "{}" else cell for cell in row] for row in ROWS]


def inline(heading):
    return DECLARED + "".join(f"\n| {' | '.join(row)} |" for row in rows(heading))


def assert_reasons(kb):
    assert kb.run({"weight": 1}).values("postage") == [(4, 0.9)]
    assert 'row 1 "Fits the slot, since 1,5 or 2.000 {mm}"' in str(kb.run({"weight": 1}).how("postage"))
    assert 'row 2 "By weight"' in str(kb.run({"weight": 5}).how("postage"))
    assert 'row 3 "Rule #7"' in str(kb.run({"weight": 50}).how("postage"))
    assert "Fits the slot" in str(kb.run({"weight": 50}).why_not("postage", 4))
    assert "Fits the slot" in str(kb.run({}).next.why())


@pytest.mark.parametrize(
    "heading", ["Remark", "remarks", "Note", "NOTES", "Comment", "Comments:", "Descriptions"]
)
def test_explanations_show_the_remark_of_the_row(heading):
    assert_reasons(expert.loads(inline(heading)))
    assert_reasons(expert.loads(formatted(inline(heading))))


@pytest.mark.parametrize("name", ["rates.csv", "rates.xlsx"])
def test_a_table_in_a_file_has_remarks_too(tmp_path, name):
    cells = [[cell.replace("the slot", "the\nslot") for cell in row] for row in rows("Description")]
    if name.endswith("csv"):
        (tmp_path / name).write_text("".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in cells))
    else:
        book = pytest.importorskip("openpyxl").Workbook()
        for row in cells:
            book.active.append(row)
        book.save(tmp_path / name)
    (tmp_path / "post.kb").write_text(f'{DECLARED} from "{name}"')
    assert_reasons(expert.load(tmp_path / "post.kb"))


def test_rows_that_differ_only_in_their_remarks_conclude_the_same():
    kb = expert.loads(
        f"{DECLARED}\n| weight | then postage | Note | Comment |\n| < 2 | 4 | a | b |\n| - | 4 | c | d |"
    )
    assert 'row 2 "c; d"' in str(kb.run({}).how("postage"))


def test_a_heading_that_names_an_attribute_is_a_condition():
    text = f"attribute note: text\n{DECLARED}\n| {{}} | then postage |\n| urgent | 9 |\n| - | 4 |"
    assert expert.loads(text.format("Note")).run({"note": "slow"}).best("postage") == 4
    assert load_errors(text.format("Notes"))[0].suggestion == "Did you mean note?"


def test_remarks_alone_conclude_nothing():
    assert (
        load_errors(f"{DECLARED}\n| weight | Note |\n| 1 | a |")[0].message == "this table concludes nothing"
    )


def test_the_graph_of_a_proof_shows_the_remark(command):
    Path("post.kb").write_text(inline("Remark"))
    assert "Fits the slot" in command("graph", "post.kb", "-", "--json", stdin='{"weight": 1}').out
    assert "Remark" not in command("check", "post.kb").out
