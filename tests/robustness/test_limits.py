"""Input past a limit is refused in little time and memory, and input that only looks large is taken."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import expert
from tests.support.helpers import ROOT, flags, load_errors


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only there can memory be capped")
def test_each_limit_refuses_within_2_gb_and_10_seconds(tmp_path):
    from tests.support.fuzzing import past_limits

    names = [name for name in past_limits.REFUSALS if os.environ.get("CI") or name not in past_limits.SLOW]
    # Each thread's stack would count against the cap.
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", past_limits.__name__, *names]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert (done.stderr, done.stdout.splitlines()) == ("", names)


@pytest.mark.slow
def test_includes_may_be_deep_and_meet_again_by_any_spelling(tmp_path):
    (tmp_path / "inner").mkdir()
    for number in range(1200):
        (tmp_path / f"{number}.kb").write_text(
            f'include "{number + 1}.kb"  include "inner/../{number + 1}.kb"  include "0.kb"'
        )
    (tmp_path / "1200.kb").write_text("attribute a: yes/no")
    kb = expert.load(tmp_path / "0.kb")
    assert (kb.inputs, len(kb.files)) == (["a"], 1201)


def test_a_file_counts_towards_the_total_each_time_that_it_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr("expert.language.loader.LARGEST_DATA", 1 << 20)
    (tmp_path / "f.csv").write_text("a\n" + f"{'x' * 1000}\n" * 400)
    statement = 'facts p from "f.csv"\n'
    assert expert.loads("predicate p(a)\n" + statement * 2, folder=tmp_path).run().count("p(?x)") == 1
    (fault,) = load_errors("predicate p(a)\n" + statement * 9, folder=tmp_path)
    assert (fault.line, "1 MB in all" in fault.message) == (4, True)


def test_a_number_too_large_to_work_out_is_undefined():
    assert expert.loads("attribute x: number = 9^9^9").run().best("x") is None


def test_a_far_forecast_is_the_steady_state():
    result = expert.load("tree_rings").run({"rings": ["small"]}, goals="climate.state[+999999999]")
    assert result.probability("climate.state[+999999999]", "hot") == pytest.approx(4 / 7)


@pytest.mark.parametrize(("count", "found"), [(5000, True), (5001, None)])
def test_a_cell_may_be_negated_any_number_of_times(count, found):
    kb = expert.loads(
        f"attribute a: yes/no attribute b: yes/no table t\n|a|then b|\n|{'not ' * count}yes|yes|"
    )
    assert kb.run({"a": True}).best("b") is found


@pytest.mark.parametrize("count", [7, 31, 97])
def test_a_long_chain_of_xor_is_checked(command, count):
    chain = "".join(f" xor a{number}" for number in range(count))
    names = flags("a g" + chain.replace("xor", ""))
    Path("x.kb").write_text(f"{names}if a{chain} then g\ntable t\n| a{chain} | then g |\n| no | no |")
    assert "error:" not in command("check", "x.kb").err


def test_headings_may_skip_some_instances():
    assert expert.load("mycin").run_table({"culture[101].site": ["blood"]})["error"] == [None]


@pytest.mark.parametrize("context", ["", "context part attribute n of part: number\n"])
def test_too_long_a_text_is_the_error_of_its_row_and_rule(context):
    kb = expert.loads(
        context + "attribute name: text attribute wanted: yes/no attribute size: number goal size\n"
        "rule doubling: if wanted then size = length(name + name)"
    )
    long = "x" * 500_001
    table = kb.run_table({"name": ["ab", long, long, long[1:]], "wanted": [True, True, False, True]})
    assert [bool(each) for each in table["error"]] == [False, True, False, False]
    assert table["error"][1].startswith("in rule doubling, `+` makes a text of more than 1,000,000")
    assert list(table["size"][::3]) == [4, 1_000_000]
    with pytest.raises(expert.LimitError, match="in rule doubling"):
        kb.run({"name": long, "wanted": True})


def test_too_long_a_text_names_a_rule_with_variables_too():
    kb = expert.loads(
        'attribute name: text predicate p(a: text) predicate q(a: text) fact p("x") goal q(?x)\n'
        "rule joining: if p(?x) and length(?x + name + name) > 3 then q(?x)"
    )
    with pytest.raises(expert.LimitError, match=r"^in rule joining, `\+` makes a text of more than"):
        kb.run({"name": "x" * 500_001})
