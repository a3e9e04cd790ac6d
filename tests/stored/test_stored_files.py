"""What users stored with a release still opens, and gives the results that the release gave."""

import json
from pathlib import Path

import pytest

import expert

pytestmark = pytest.mark.slow

VERSIONS = sorted(Path(__file__).parent.glob("version_*"))
KNOWLEDGE_BASES = [path for folder in VERSIONS for path in sorted(folder.glob("knowledge_bases/*.kb"))]
RECORDS = [
    pytest.param(folder, record, id=f"{folder.name}/{record['case']}")
    for folder in VERSIONS
    for record in map(json.loads, (folder / "results.jsonl").read_text(encoding="utf-8").splitlines())
]


def approximately(data):
    if isinstance(data, dict):
        return {key: approximately(value) for key, value in data.items()}
    if isinstance(data, list):
        return [approximately(value) for value in data]
    return pytest.approx(data, rel=1e-9, abs=1e-12) if isinstance(data, float) else data


@pytest.mark.parametrize(("folder", "record"), RECORDS)
def test_a_saved_case_gives_the_recorded_result(folder, record, command):
    ran = command("run", folder / record["kb"], folder / record["case"], "--json")
    assert ran.status == 0, ran.err
    result = json.loads(ran.out)
    assert result["conclusions"] == approximately(record["conclusions"])
    # Version 1 listed equally strong advice by the alphabet.
    assert sorted(result["advice"]) == sorted(record["advice"])


@pytest.mark.parametrize(("folder", "record"), RECORDS)
def test_a_saved_case_opens_whole(folder, record):
    case = json.loads((folder / record["case"]).read_text(encoding="utf-8"))
    assert expert.load(folder / record["kb"]).session(case).answers == case


@pytest.mark.parametrize("path", KNOWLEDGE_BASES, ids=lambda path: path.name)
def test_a_stored_knowledge_base_passes_its_own_tests(path, command):
    ran = command("test", path)
    assert ran.status == 0, ran.out + ran.err
