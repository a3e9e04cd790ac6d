"""The tests of a `.kb` file as pytest items. `pytest_expert` imports this once it finds such a file."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from expert.api.loading import load
from expert.authoring.testing import Outcome, run_tests
from expert.engine.compiled import compiled_kb
from expert.errors import ExpertError
from expert.util.caching import cached_property
from expert.util.text import printable


class KnowledgeBaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.kb = self.ihook.pytest_expert_load(path=self.path) or load(self.path)
        except ExpertError as error:
            raise self.CollectError(str(error)) from None
        program = compiled_kb(self.kb).program
        locate = program.sources.locate
        # An included file's tests are collected from that file.
        self.tests = [each for each in program.tests if locate(each.at)[0] == locate(0)[0]]
        for test in self.tests:
            item = KnowledgeBaseTest.from_parent(self, name=printable(test.name))
            item.file, item.title, item.line = self, test.name, locate(test.at)[1]
            yield item

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """The outcomes of all the file's tests, which are run together so that they are compiled together."""
        return {each.name: each for each in run_tests(self.kb, tests=self.tests).outcomes}


class KnowledgeBaseTest(pytest.Item):
    file: KnowledgeBaseFile
    title: str
    line: int

    def runtest(self) -> None:
        if not (outcome := self.file.outcomes[self.title]).passed:
            pytest.fail(str(outcome), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.line - 1, self.name
