"""The hint for a missing extra."""

import shlex
import tomllib
from pathlib import Path

import pytest

from expert import ExpertError
from expert.util.extras import require_extra

EXTRAS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"][
    "optional-dependencies"
]


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"test", "lint", "bench"}))
def test_the_hint_names_the_packages_that_every_platform_needs(extra):
    with pytest.raises(ExpertError) as raised:
        require_extra(extra, "this", "no_such_module")
    named = shlex.split(str(raised.value).partition("-m pip install")[2])
    assert named == [each for each in EXTRAS[extra] if ";" not in each]
