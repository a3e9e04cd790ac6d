"""Decides a claim: with the solver if it can, and otherwise by running cases."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from random import Random
from typing import Literal

from expert.authoring.solving import Deadline, OutOfTime
from expert.authoring.verifying.answer_space import AnswerSpace, Case
from expert.authoring.verifying.boundaries import BoundaryCases
from expert.authoring.verifying.claims import Claim
from expert.authoring.verifying.graph_encoder import GraphEncoder
from expert.authoring.verifying.smtlib import EXACT
from expert.authoring.verifying.values import Unencodable, ValueScript
from expert.util import switches
from expert.util.caching import cached_property

_INSTANCE_COUNTS = (1, 0, 2, 3)
_CASES_PER_SECOND = 500
"""How many cases are tried for each second of the time limit, when two versions are compared."""
_FIRST_LOOK_CASES, _FIRST_LOOK_SHARE = 1000, 0.25
_SOLVER_SHARE = 0.75
_TIME_LIMIT = "the time limit was reached"


@dataclass(frozen=True)
class Verdict:
    """The outcome of verifying one claim. A refuted one has a counterexample in `case`."""

    check: str
    """`consistent`, `concludes`, `property` or `agrees`."""
    claim: str
    status: Literal["proved", "refuted", "undecided"]
    detail: str
    """What a proof covers, how the counterexample fails, or why the claim is undecided."""
    case: Case | None = None
    not_encoded: list[str] = field(default_factory=list)


class Verifier:
    """Decides claims about the same knowledge bases, which share their translation."""

    def __init__(self, claim: Claim) -> None:
        self.script = ValueScript()
        self.answers = AnswerSpace(self.script, claim.kbs)
        self._encoders: dict[tuple[int, bool], list[GraphEncoder]] = {}
        self._not_encoded: list[str] = []
        self._near_misses: list[tuple[Case, int]] = []
        """The solver's cases that did not break the claim when run, each with the length of its lists."""

    def decide(self, claim: Claim, seconds: float) -> Verdict:
        """Returns the claim's verdict. The solver has most of the time, and running cases has the rest."""
        answers, end = self.answers, Deadline(seconds)
        self.script.deadline = Deadline(seconds * _SOLVER_SHARE)
        self._near_misses = []
        if proof := claim.trivial_proof():
            return Verdict(claim.name, claim.text, "proved", proof)
        changed = [*answers.incompatible, *answers.narrowed]
        self._not_encoded = [f"the answers to {name} that only one version takes" for name in changed]
        if answers.incompatible:
            return self._undecided(claim, "the versions have no case in common")
        reason = _TIME_LIMIT
        try:
            if isinstance(outcome := self._solve(claim), Verdict):
                return self._spot_checked(claim, outcome)
            reason = outcome
        except OutOfTime:
            pass
        except Unencodable as gap:
            self._not_encoded.append(str(gap))
            reason = "no case was found against it"
        self.script.deadline = end
        every_case = answers.every_case()
        try:
            if refuted := self._refuted(claim, every_case or self._test_cases(claim, seconds, end)):
                return refuted
        except OutOfTime:
            return self._undecided(claim, _TIME_LIMIT if every_case else reason)
        if every_case:
            return Verdict(claim.name, claim.text, "proved", f"for all {claim.covers}, by running each case")
        return self._undecided(claim, reason)

    def _test_cases(self, claim: Claim, seconds: float, end: Deadline) -> Iterator[Case]:
        """Yields cases that may refute the claim: boundary cases, with a random case after each early one.

        When two versions are compared, more `seconds` allow more boundary cases.
        """
        at_limits = self._boundary_cases.cases(end, self._near_misses)
        most = min(seconds * _CASES_PER_SECOND, sys.maxsize // 2) if len(claim.kbs) > 1 else 0
        random = Random(0)
        for number, case in enumerate(islice(at_limits, int(max(switches.RANDOM_CASES, most)))):
            yield case
            if number < switches.RANDOM_CASES:
                yield self.answers.random_case(random)

    def _spot_checked(self, claim: Claim, verdict: Verdict) -> Verdict:
        """Tests a proof with abstractions on a few random cases, since they trust a model's own claims."""
        if verdict.status != "proved" or not self._not_encoded:
            return verdict
        random = Random(0)
        cases = (self.answers.random_case(random) for _ in range(switches.RANDOM_CASES // 10))
        return self._refuted(claim, cases) or verdict

    def _undecided(self, claim: Claim, reason: str) -> Verdict:
        gaps = list(dict.fromkeys([*self._not_encoded, *claim.not_encoded]))
        return Verdict(claim.name, claim.text, "undecided", reason, None, gaps)

    def _solve(self, claim: Claim) -> Verdict | str:
        """Returns the solver's verdict, or the reason why it has none."""
        proved = Verdict(claim.name, claim.text, "proved", f"for all {claim.covers}")
        for count in _INSTANCE_COUNTS:
            counterexample, encoders = self._encode(claim, count)
            looks_first = count == 1 and self._not_encoded and len(claim.kbs) > 1
            if looks_first and (refuted := self._first_look(claim)):
                return refuted
            may_prove = count == 1 and not (claim.not_encoded or self.answers.narrowed)
            # If the formula reads no instance even when every list has one, it holds for lists of any length.
            reads_instances = any(each.reads_instances() for each in encoders)
            needed = 1 + sum(each.instances_needed() for each in encoders)
            if may_prove and not reads_instances and self._is_unsatisfiable(counterexample, encoders):
                return proved
            if refuted := self._refuted(claim, self._candidates(counterexample, count)):
                return refuted
            if may_prove and reads_instances:
                counterexample, encoders = self._encode(claim, needed, any_length=True)
                has_enough = sum(each.instances_needed() for each in encoders) < needed
                if has_enough and self._is_unsatisfiable(counterexample, encoders):
                    return proved
            if not self._not_encoded and not claim.not_encoded:
                return "the solver's cases did not break it when run, as happens where 30 digits may run out"
            if not any(kb.program.contexts[1:] for kb in claim.kbs):
                break
        return "no case was found against it"

    def _first_look(self, claim: Claim) -> Verdict | None:
        """Tries boundary cases first: with abstractions the solver is slow, and most changes show early."""
        deadline = Deadline(self.script.deadline.left * _FIRST_LOOK_SHARE)
        with suppress(OutOfTime):
            return self._refuted(claim, islice(self._boundary_cases.cases(deadline, []), _FIRST_LOOK_CASES))
        return None

    @cached_property
    def _boundary_cases(self) -> BoundaryCases:
        return BoundaryCases(self.answers)

    def _encode(self, claim: Claim, count: int, any_length: bool = False) -> tuple[str, list[GraphEncoder]]:
        if (key := (count, any_length)) not in self._encoders:
            self._encoders[key] = [GraphEncoder(kb, self.answers, *key) for kb in claim.kbs]
        encoders = self._encoders[key]
        for each in encoders:
            each.read = set()
        counterexample = claim.counterexample_formula(encoders)
        self._not_encoded += [gap for each in encoders for gap in each.not_encoded()]
        return counterexample, encoders

    def _is_unsatisfiable(self, counterexample: str, encoders: list[GraphEncoder]) -> bool:
        """Whether the formula is shown to be false. With abstractions, some time is kept for testing."""
        script = self.script
        counterexample = script.any([counterexample, *(each.unrolled_too_little() for each in encoders)])
        if not script.linear_relaxations.keys().isdisjoint(script.names_in(counterexample)):
            with suppress(OutOfTime):
                if script.solve(counterexample, 0.5, is_relaxed=True) is None:
                    return True
        if not self._not_encoded:
            return script.solve(counterexample) is None
        with suppress(OutOfTime):
            return script.solve(counterexample, 0.6) is None
        return False

    def _candidates(self, counterexample: str, count: int) -> Iterator[Case]:
        """Yields the solver's counterexamples, round numbers first: those read well and survive rounding."""
        script = self.script
        numbers = [name for name in script.names_in(counterexample) if name in self.answers.numbers]
        preferences = [
            [
                EXACT,
                *(f"(is_int (* {scale}.0 {name}))" for name in numbers),
                *(f"(<= (- {top}.0) {name} {top}.0)" for name in numbers),
            ]
            for scale, top in ((1, 10**6), (100, 10**6), (10**6, 10**15))
            if numbers
        ]
        if self._not_encoded:
            preferences.append([EXACT])
        for preference in [*preferences, []]:
            with suppress(OutOfTime):
                if (solution := script.solve(script.all([counterexample, *preference]), 0.25)) is not None:
                    yield (case := self.answers.case_from(solution, count))
                    self._near_misses.append((case, count))
            script.deadline.check()

    def _refuted(self, claim: Claim, cases: Iterable[Case]) -> Verdict | None:
        for case in cases:
            self.script.deadline.check()
            if failure := claim.failure_on(case):
                case, failure = self._shrink(claim, case, failure)
                return Verdict(claim.name, claim.text, "refuted", failure, case)
        return None

    def _shrink(self, claim: Claim, case: Case, failure: str) -> tuple[Case, str]:
        """Makes answers unknown while the case still breaks the claim, then drops the unknowns it can."""
        keys = [key for key in case if not key.endswith("]")]
        for key in self._in_time(key for key in keys if case[key] is not None):
            if still := claim.failure_on(case | {key: None}):
                case[key], failure = None, still
        unknown = [key for key in keys if case[key] is None]
        if claim.failure_on(shorter := _without(case, unknown)) == failure:
            return shorter, failure
        for key in self._in_time(unknown):
            if claim.failure_on(shorter := _without(case, [key])) == failure:
                case = shorter
        return case, failure

    def _in_time(self, keys: Iterable[str]) -> Iterator[str]:
        return takewhile(lambda _: self.script.deadline.left > 0, keys)


def _without(case: Case, keys: Iterable[str]) -> Case:
    dropped = set(keys)
    return {key: answer for key, answer in case.items() if key not in dropped}
