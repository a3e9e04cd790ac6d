"""A new type takes one file, a word in the grammar and an entry in the registry, as the manual says."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import expert

HERE = Path(__file__).parent


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.mark.slow
def test_a_type_that_is_added_to_a_copy_of_the_package_works_everywhere(tmp_path):
    package = shutil.copytree(Path(expert.__file__).parent, tmp_path / "expert")
    shutil.copy(HERE / "version_type.py", package / "values/version.py")
    edit(
        package / "values/__init__.py",
        "\nregister(",
        "from expert.values.version import VERSION\nregister(VERSION, ",
    )
    edit(package / "language/grammar.lark", "!named_type:", '!named_type: "version" |')

    shutil.copy(HERE / "version_checks.py", tmp_path / "test_version.py")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "test_version.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
