"""The entry point of the pytest plug-in. It is outside the package so that pytest need not import that."""

import re
from pathlib import Path
from typing import Any

import pytest

_MAY_HAVE_TEST = re.compile(rb'\btest(?:\s|#.*)*+(?:"|\xe2\x80\x9c)', re.IGNORECASE).search


class Hooks:
    @pytest.hookspec(firstresult=True)
    def pytest_expert_load(self, path: Path) -> Any:
        """Loads a knowledge base that needs host functions or kinds. None leaves it to `expert.load`."""


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(Hooks)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".kb" or not _MAY_HAVE_TEST(file_path.read_bytes()):
        return None
    from expert.authoring.testing.pytest_plugin import KnowledgeBaseFile

    return KnowledgeBaseFile.from_parent(parent, path=file_path)
