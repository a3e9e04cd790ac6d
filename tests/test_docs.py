"""The examples in the manual work as shown."""

import json
import re
from pathlib import Path

import pytest

import expert
from tests.support.helpers import ROOT

DOCS = ROOT / "docs"
INDEX = DOCS / "README.md"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        block
        for page in pages
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("text", blocks("kb"), ids=lambda text: text[:30])
def test_knowledge_bases_load_and_have_a_question(text):
    assert expert.loads(text).run().next


@pytest.mark.slow
@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code[15:60])
def test_programs_run_and_their_assertions_hold(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plant.kb").write_text(blocks("kb")[0], encoding="utf-8")
    exec(code, {})


def test_the_cases_fit_the_example_of_contexts():
    kb = expert.loads(next(text for text in blocks("kb") if text.startswith("context room")))
    assert [kb.run(json.loads(case)).best("draughty_area") for case in blocks("json")] == [12, 12]


def test_the_consultation_in_the_readme_is_real(command):
    shown = blocks("console")[0].splitlines()
    typed = "\n".join(line[2:] for line in shown if line.startswith("> "))
    printed = iter(command("consult", "car", stdin=typed).out.splitlines())
    assert [line for line in shown if line not in printed] == []


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", prose(page))
    ):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_the_index():
    assert "(docs/README.md)" in prose(PAGES[0])


def test_the_index_leads_to_every_page():
    paths = [page.relative_to(DOCS).as_posix() for page in PAGES[1:] if page != INDEX]
    assert [path for path in paths if f"({path})" not in prose(INDEX)] == []


def test_the_reserved_words_are_those_listed():
    listed = re.findall(
        r"`(\w+)`",
        (DOCS / "reference/expressions.md")
        .read_text(encoding="utf-8")
        .split("quoted as values:")[1]
        .split("Every")[0],
    )
    grammar = (ROOT / "expert/language/grammar.lark").read_text(encoding="utf-8")
    refused = []
    for word in sorted({*listed, *re.findall(r'"([a-z]+)"', grammar)}):
        try:
            expert.loads(f"attribute {word}: number")
        except expert.LoadError:
            refused.append(word)
    assert refused == listed
