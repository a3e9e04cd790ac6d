"""The public classes show only what the manual describes."""

import re

import pytest

import expert
from tests.support.helpers import ROOT

PAGES = [path for path in (ROOT / "docs").rglob("*.md") if path.parent.name in ("reference", "models")]
MANUAL = "\n".join(path.read_text(encoding="utf-8") for path in PAGES)


@pytest.mark.parametrize("make", [lambda kb: kb, expert.KnowledgeBase.session, expert.KnowledgeBase.run])
def test_every_public_name_is_in_the_manual(make):
    names = [name for name in dir(make(expert.load("car"))) if not name.startswith("_")]
    assert names
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}[`(]", MANUAL)] == []
