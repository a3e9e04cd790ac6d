"""A reader who follows the tutorial sees what it shows."""

import re
import shlex
from pathlib import Path

import expert
from tests.support.helpers import ROOT


def test_each_step_prints_what_is_shown(command):
    page, file = (ROOT / "docs/guide/tutorial.md").read_text(encoding="utf-8"), Path("plant.kb")
    file.touch()
    for kind, block in re.findall(r"^```(\w+).*?\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        text = file.read_text(encoding="utf-8")
        if kind == "kb":
            file.write_text(f"{text}\n{block}".lstrip(), encoding="utf-8")
        elif kind == "diff":
            old, new = (line[1:] for line in block.splitlines())
            assert text.count(old) == 1
            file.write_text(text.replace(old, new), encoding="utf-8")
        else:
            for step in re.split(r"^\$ expert ", block, flags=re.MULTILINE)[1:]:
                typed, _, shown = step.partition("\n")
                answers = "\n".join(re.findall(r"^> (.*)", shown, re.MULTILINE))
                printed = command(*shlex.split(typed), stdin=answers)
                assert (printed.err + printed.out).strip() == shown.strip(), typed
    assert list(expert.load(file).models) == ["roots"]
    assert command("test", file).status == 0
    assert "rule rotten" in Path("plant.html").read_text(encoding="utf-8")
