"""A loaded knowledge base, and the ways to run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from expert import beliefs
from expert.api.indexed_results import ResultCache
from expert.api.result import Result
from expert.api.session import Session
from expert.batch.adapters.any_column import library_of
from expert.batch.adapters.frames import run_frame
from expert.batch.read.headings import HeadingMatch, distinct_names, match_headings
from expert.batch.runner import BatchRunner
from expert.compiler.analysis.checker import check
from expert.compiler.analysis.models import Kinds
from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import Attribute, Goal, Test
from expert.datalog.storage import Limits
from expert.engine import network_queries
from expert.engine.cases.changes import Changes, read_changes
from expert.engine.cases.facts import Facts, Schema
from expert.engine.cases.instances import CaseReader, Entries, Instance, add_entries
from expert.engine.cases.keys import find_attribute
from expert.engine.cases.test_cases import case_of_test
from expert.engine.evaluation import EvaluatedCase
from expert.engine.evaluator import Evaluator
from expert.engine.models.estimates import find_variable
from expert.engine.predicates.query_rows import QueryCache
from expert.errors import ExpertError
from expert.io.cells import Notation
from expert.language.loader import Bundle, load_statements
from expert.util.caching import cached_property
from expert.util.gc_pause import gc_paused
from expert.util.text import closest, fold

Functions = Mapping[str, Callable[..., Any]]
Answers = Mapping[str, Any]
Goals = str | Iterable[str] | None

_CASES_BEFORE_SORTING = 100


@dataclass(frozen=True)
class BuildSpec:
    """All that a knowledge base is made from, with no need of its files."""

    bundle: Bundle
    functions: Functions = field(default_factory=dict)
    kinds: Kinds = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    alterations: tuple[network_queries.NetworkChange, ...] = ()


class KnowledgeBase:
    """Made by `load` or `loads`. It never changes, so threads can share it, and it can be pickled."""

    def __init__(self, spec: BuildSpec) -> None:
        self.spec = spec
        bundle = spec.bundle
        with gc_paused():
            self.program = check(load_statements(bundle), spec.functions, spec.kinds, bundle.is_network)
            for test in self.program.tests:
                case_of_test(self.program, test)
            self.program.sources.raise_errors()
            for each in spec.alterations:
                network_queries.alter(self.program, each)
            self._schema = Schema(self.program, spec.limits) if self.program.is_relational else None
            self.evaluator = Evaluator(Plan(self.program), self._schema)
            self.queries = QueryCache(self.program)
            self._reader = CaseReader(self.program)
        self._cases_run = 0
        self._result_cache: ResultCache | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KnowledgeBase, (self.spec,)

    def __repr__(self) -> str:
        return f"<KnowledgeBase {self.title or self.spec.bundle.name!r}>"

    @property
    def title(self) -> str | None:
        bundle = self.spec.bundle
        return self.program.title or (Path(bundle.name).name if bundle.is_network else None)

    @property
    def files(self) -> list[Path]:
        """The files that it was read from."""
        bundle = self.spec.bundle
        paths = [bundle.path, *(path for path, _ in (*bundle.files.values(), *bundle.data.values()))]
        return list(dict.fromkeys(filter(None, paths)))

    @property
    def goals(self) -> list[str]:
        return [goal.name for goal in self.program.goals]

    @property
    def inputs(self) -> list[str]:
        """The attributes that accept answers."""
        return [attribute.name for attribute in self.program.inputs]

    @property
    def predicates(self) -> dict[str, list[str]]:
        """The names of each predicate's arguments."""
        return {
            each.name: [place.name for place in each.signature] for each in self.program.predicates.values()
        }

    @property
    def models(self) -> dict[str, beliefs.Model]:
        built = {each.name: each.implementation for each in self.program.models.values()}
        return {name: getattr(each, "inner", each) for name, each in built.items()}

    @property
    def rules(self) -> list[str]:
        """The names of the rules and tables that have one."""
        return list(dict.fromkeys(rule.name for rule in self.program.rules if rule.name))

    def rule(self, name: str | int) -> str:
        """A rule, a table, a model or an attribute's formula, as its author wrote it."""
        name = str(name)
        attribute = self.program.attributes.get(fold(name))
        for rule in [*self.program.rules, *filter(None, [attribute.formula if attribute else None])]:
            if rule.name and fold(rule.name) == fold(name):
                return self.program.sources.between(rule.at, rule.end)
        if model := self.program.models.get(fold(name)):
            return self.program.sources.between(*model.span)
        near = closest(name, self.rules)
        raise ExpertError(f"there is no rule {name}." + (f" Did you mean {near}?" if near else ""))

    def run(
        self, answers: Answers | None = None, *, goals: Goals = None, assume: Answers | None = None
    ) -> Result:
        """Draws the conclusions from one case. `assume` may also set attributes that rules conclude."""
        if assume:
            return self.session(answers, goals=goals, assume=assume).result()
        answers = {} if answers is None else answers
        if self._result_cache and goals is None:
            return self._result_cache.run(self, answers)
        self._cases_run += 1
        if self._cases_run >= _CASES_BEFORE_SORTING and self.evaluator.table_index and not self._result_cache:
            self._result_cache = (
                ResultCache(self.evaluator.table_index)
                if self.evaluator.table_index.has_few_classes
                else None
            )
        case = self._reader.read(answers)
        chosen = None if goals is None else self.find_goals(goals)
        return Result(self, EvaluatedCase(self.evaluator, case, chosen), chosen)

    def session(
        self, answers: Answers | None = None, *, goals: Goals = None, assume: Answers | None = None
    ) -> Session:
        """Starts a consultation, from these answers if there are any."""
        given, assumed = (
            read_changes(self.program, answers),
            read_changes(self.program, assume, assuming=True),
        )
        return Session(
            self, given.entries, given.facts_after(self._static_facts()), assumed, self.find_goals(goals)
        )

    def run_table(
        self,
        table: Any,
        *,
        goals: Goals = None,
        next: bool = False,
        explain: bool = False,
        dates: str | None = None,
        decimal: str | None = None,
    ) -> Any:
        """Runs each row, and returns the same kind of table with the conclusions after its own columns.

        It takes a dict of columns, or a frame of pandas, polars, Arrow or Dask.
        """
        if library_of(table) == "dask":
            from expert.batch.cluster import run_dask

            names = goals if goals is None or isinstance(goals, str) else list(goals)
            return run_dask(
                self, table, goals=names, next=next, explain=explain, dates=dates, decimal=decimal
            )
        notation = Notation(dates, decimal)
        start = partial(self.table_run, goals=goals, next=next, explain=explain, notation=notation)
        return run_frame(table, start, self.inputs)

    def table_run(
        self,
        headings: HeadingMatch | Mapping[str, str] | Sequence[str],
        goals: Goals = None,
        next: bool = False,
        explain: bool = False,
        notation: Notation | None = None,
    ) -> BatchRunner:
        """Ready to run any number of batches under these headings. It is for `run_table` and for files."""
        if not isinstance(headings, HeadingMatch):
            names = headings if isinstance(headings, Mapping) else distinct_names(headings)
            headings = match_headings(self.program, names)
        return BatchRunner(self.evaluator, headings, self.find_goals(goals), next, explain, notation)

    def using(
        self,
        method: str | None = None,
        *,
        samples: int | None = None,
        seed: int | None = None,
        model: str | None = None,
    ) -> KnowledgeBase:
        """The same knowledge base with other settings for a network."""
        named = {"method": method, "samples": samples, "seed": seed}
        if not (options := {name: value for name, value in named.items() if value is not None}):
            return self
        return self.altered(
            [
                network_queries.NetworkChange(
                    network_queries.chosen_model(self.program, model).name, options, {}
                )
            ]
        )

    def sample(self, count: int, *, seed: int = 0, model: str | None = None) -> dict[str, np.ndarray]:
        """Synthetic cases, as a column for each variable of a model."""
        return network_queries.sample(self.program, count, seed, model)

    def markov_blanket(self, variable: str, *, model: str | None = None) -> list[str]:
        """The variable's parents, its children and their other parents."""
        return network_queries.markov_blanket(self.program, variable, model)

    def independent(
        self, first: str, second: str, given: str | Iterable[str] = (), *, model: str | None = None
    ) -> bool:
        """Whether a network's arrows make two variables independent once the `given` ones are known."""
        known = [given] if isinstance(given, str) else given
        return network_queries.independent(self.program, [first, second, *known], model)

    def bif(self, model: str | None = None) -> str:
        """A network as the text of a BIF file."""
        return network_queries.bif(self.program, model)

    def altered(self, alterations: Sequence[network_queries.NetworkChange]) -> KnowledgeBase:
        """It is for `using` and `Result.intervene`."""
        return KnowledgeBase(replace(self.spec, alterations=(*self.spec.alterations, *alterations)))

    def run_changes(self, changes: Iterable[Changes], goals: Goals) -> Result:
        """Runs the case that these make, one after another. It is for the command line."""
        entries, facts = Entries(), self._static_facts()
        for each in changes:
            entries, facts = each.applied_to(entries), each.facts_after(facts)
        chosen = self.find_goals(goals)
        return Result(self, self.evaluate(entries, facts, chosen), chosen)

    def evaluate(self, entries: Entries, facts: Facts | None, goals: Sequence[Goal] | None) -> EvaluatedCase:
        """Evaluates answers that have been read already. It is for `Session` and `Result`."""
        subjects = {key.subject for key in entries}
        assuming = any(isinstance(each, Attribute) and not each.accepts_answers for each in subjects)
        case = add_entries(Instance(self.program.contexts[0]), entries.items())
        case.base_facts = facts
        return EvaluatedCase(self._assuming_evaluator if assuming else self.evaluator, case, goals)

    def evaluator_for(self, tests: Iterable[Test]) -> Evaluator:
        """One that also works out what these tests expect, as it does the premise of a `stop`."""
        conditions = [each for test in tests for each in test.conditions()]
        with gc_paused():
            return Evaluator(Plan(replace(self.program, stops=self.program.stops + conditions)), self._schema)

    def evaluate_answers(self, answers: Answers, evaluator: Evaluator) -> EvaluatedCase:
        return EvaluatedCase(evaluator, self._reader.read(answers))

    def with_file(self, path: Path, text: str) -> KnowledgeBase:
        """What the file would be if it held this text, given the same host. It is for saving a test."""
        bundle = Bundle(str(path), text, path.parent, path.resolve(), root=self.spec.bundle.root)
        return KnowledgeBase(replace(self.spec, bundle=bundle, alterations=()))

    @cached_property
    def _assuming_evaluator(self) -> Evaluator:
        """Lets any attribute be set. That takes more steps, so ordinary cases do without it."""
        with gc_paused():
            return Evaluator(Plan(self.program, assuming=True), self._schema)

    def _static_facts(self) -> Facts | None:
        return self._schema.facts() if self._schema else None

    def find_goals(self, names: Goals) -> list[Goal] | None:
        names = [names] if isinstance(names, str) else names or ()
        goals = [self._goal(str(name)) for name in names]
        return list({goal.name: goal for goal in goals}.values()) or None

    def _goal(self, text: str) -> Goal:
        if found := find_variable(self.program, text):
            return found[1]
        if predicate := self.program.predicates.get(fold(text)):
            text = f"{predicate.name}({', '.join(each.name for each in predicate.parameters)})"
        return self.queries.read(text) if "(" in text else find_attribute(self.program, text)
