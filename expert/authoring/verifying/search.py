"""Settles a claim: with the solver if it can, and otherwise by running cases."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile
from random import Random
from typing import Literal

from expert.authoring.solving import Deadline, OutOfTime
from expert.authoring.verifying.answers import Answers, Case
from expert.authoring.verifying.boundaries import BoundaryCases
from expert.authoring.verifying.claims import Claim
from expert.authoring.verifying.encoding import Encoding
from expert.authoring.verifying.script import EXACT, Script
from expert.authoring.verifying.values import Unencodable

_INSTANCE_COUNTS = (1, 0, 2, 3)
_RANDOM_CASES = 300
_CASES_PER_SECOND = 500
"""For two versions. More time allows more cases, but a quick search does not wait for the limit."""
_FIRST_LOOK_CASES, _FIRST_LOOK_SHARE = 1000, 0.25
_SOLVER_SHARE = 0.75
_TIME_LIMIT = "the time limit was reached"


@dataclass(frozen=True)
class Verdict:
    check: str
    """`consistent`, `concludes`, `property` or `agrees`."""
    claim: str
    status: Literal["proved", "refuted", "undecided"]
    detail: str
    """What a proof covers, what the engine makes of the case, or why there is neither."""
    case: Case | None = None
    not_encoded: list[str] = field(default_factory=list)


class Search:
    """For claims about the same knowledge bases, which share their translation."""

    def __init__(self, claim: Claim) -> None:
        self.script = Script()
        self.answers = Answers(self.script, claim.kbs)
        self._encodings: dict[tuple[int, bool], list[Encoding]] = {}
        self._gaps: list[str] = []
        self._near_misses: list[tuple[Case, int]] = []
        """The solver's cases that did not break the claim when run, each with the length of its lists."""

    def settle(self, claim: Claim, seconds: float) -> Verdict:
        answers, end = self.answers, Deadline(seconds)
        self.script.deadline = Deadline(seconds * _SOLVER_SHARE)
        self._near_misses = []
        if proof := claim.plain_proof():
            return Verdict(claim.name, claim.text, "proved", proof)
        changed = [*answers.incompatible, *answers.narrowed]
        self._gaps = [f"the answers to {name} that only one version takes" for name in changed]
        if answers.incompatible:
            return self._undecided(claim, "the versions have no case in common")
        reason = _TIME_LIMIT
        try:
            if isinstance(outcome := self._solve(claim), Verdict):
                return self._tried(claim, outcome)
            reason = outcome
        except OutOfTime:
            pass
        except Unencodable as gap:
            self._gaps.append(str(gap))
            reason = "no case was found against it"
        self.script.deadline = end
        every_case = answers.every_case()
        try:
            if refuted := self._refuted(claim, every_case or self._sought(claim, seconds, end)):
                return refuted
        except OutOfTime:
            return self._undecided(claim, _TIME_LIMIT if every_case else reason)
        if every_case:
            return Verdict(claim.name, claim.text, "proved", f"for all {claim.covers}, by running each case")
        return self._undecided(claim, reason)

    def _sought(self, claim: Claim, seconds: float, end: Deadline) -> Iterator[Case]:
        """Yields cases at the limits in the rules, and among them some that are wholly random."""
        at_limits = self._boundary_cases.cases(end, self._near_misses)
        most = min(seconds * _CASES_PER_SECOND, sys.maxsize // 2) if len(claim.kbs) > 1 else 0
        random = Random(0)
        for number, case in enumerate(islice(at_limits, int(max(_RANDOM_CASES, most)))):
            yield case
            if number < _RANDOM_CASES:
                yield self.answers.drawn(random)

    def _tried(self, claim: Claim, verdict: Verdict) -> Verdict:
        """A stand-in takes a model at its word, so a proof with one must also survive a few cases."""
        if verdict.status != "proved" or not self._gaps:
            return verdict
        random = Random(0)
        cases = (self.answers.drawn(random) for _ in range(_RANDOM_CASES // 10))
        return self._refuted(claim, cases) or verdict

    def _undecided(self, claim: Claim, reason: str) -> Verdict:
        gaps = list(dict.fromkeys([*self._gaps, *claim.gaps]))
        return Verdict(claim.name, claim.text, "undecided", reason, None, gaps)

    def _solve(self, claim: Claim) -> Verdict | str:
        """A verdict, or why the solver has none."""
        proved = Verdict(claim.name, claim.text, "proved", f"for all {claim.covers}")
        for count in _INSTANCE_COUNTS:
            doubt, encodings = self._doubt(claim, count)
            if count == 1 and self._gaps and len(claim.kbs) > 1 and (refuted := self._first_look(claim)):
                return refuted
            may_prove = count == 1 and not (claim.gaps or self.answers.narrowed)
            # With one instance of everything, a formula that reads no instance is about any number of them.
            reads_instances = any(each.reads_instances() for each in encodings)
            needed = 1 + sum(each.instances_needed() for each in encodings)
            if may_prove and not reads_instances and self._is_false(doubt, encodings):
                return proved
            if refuted := self._refuted(claim, self._candidates(doubt, count)):
                return refuted
            if may_prove and reads_instances:
                doubt, encodings = self._doubt(claim, needed, any_length=True)
                has_enough = sum(each.instances_needed() for each in encodings) < needed
                if has_enough and self._is_false(doubt, encodings):
                    return proved
            if not self._gaps and not claim.gaps:
                return "the solver's cases did not break it when run, as happens at the edge of rounding"
            if not any(kb.program.contexts[1:] for kb in claim.kbs):
                break
        return "no case was found against it"

    def _first_look(self, claim: Claim) -> Verdict | None:
        """With stand-ins the solver is slow and often wrong, and most changes show in a few cases."""
        deadline = Deadline(self.script.deadline.left * _FIRST_LOOK_SHARE)
        with suppress(OutOfTime):
            return self._refuted(claim, islice(self._boundary_cases.cases(deadline, []), _FIRST_LOOK_CASES))
        return None

    @cached_property
    def _boundary_cases(self) -> BoundaryCases:
        return BoundaryCases(self.answers)

    def _doubt(self, claim: Claim, count: int, any_length: bool = False) -> tuple[str, list[Encoding]]:
        if (key := (count, any_length)) not in self._encodings:
            self._encodings[key] = [Encoding(kb, self.answers, *key) for kb in claim.kbs]
        encodings = self._encodings[key]
        for each in encodings:
            each.read = set()
        doubt = claim.doubt(encodings)
        self._gaps += [gap for each in encodings for gap in each.gaps()]
        return doubt, encodings

    def _is_false(self, doubt: str, encodings: list[Encoding]) -> bool:
        """With stand-ins it may well be true, so some time is kept for finding a case."""
        script = self.script
        doubt = script.any([doubt, *(each.unsettled() for each in encodings)])
        if not script.loosely.keys().isdisjoint(script.names_in(doubt)):
            with suppress(OutOfTime):
                if script.solve(doubt, 0.5, is_loose=True) is None:
                    return True
        if not self._gaps:
            return script.solve(doubt) is None
        with suppress(OutOfTime):
            return script.solve(doubt, 0.6) is None
        return False

    def _candidates(self, doubt: str, count: int) -> Iterator[Case]:
        """Cases with round numbers first. They are easier to read, and rounding seldom spoils them."""
        script = self.script
        numbers = [name for name in script.names_in(doubt) if name in self.answers.numbers]
        wishes = [
            [
                EXACT,
                *(f"(is_int (* {scale}.0 {name}))" for name in numbers),
                *(f"(<= (- {top}.0) {name} {top}.0)" for name in numbers),
            ]
            for scale, top in ((1, 10**6), (100, 10**6), (10**6, 10**15))
            if numbers
        ]
        if self._gaps:
            wishes.append([EXACT])
        for wish in [*wishes, []]:
            with suppress(OutOfTime):
                if (solution := script.solve(script.all([doubt, *wish]), 0.25)) is not None:
                    yield (case := self.answers.solved(solution, count))
                    self._near_misses.append((case, count))
            script.deadline.check()

    def _refuted(self, claim: Claim, cases: Iterable[Case]) -> Verdict | None:
        for case in cases:
            self.script.deadline.check()
            if breach := claim.breach(case):
                case, breach = self._shortened(claim, case, breach)
                return Verdict(claim.name, claim.text, "refuted", breach, case)
        return None

    def _shortened(self, claim: Claim, case: Case, breach: str) -> tuple[Case, str]:
        """Makes answers unknown while it still breaks the claim, and leaves out those that need no saying."""
        keys = [key for key in case if not key.endswith("]")]
        for key in self._in_time(key for key in keys if case[key] is not None):
            if still := claim.breach(case | {key: None}):
                case[key], breach = None, still
        unknown = [key for key in keys if case[key] is None]
        if claim.breach(shorter := _without(case, unknown)) == breach:
            return shorter, breach
        for key in self._in_time(unknown):
            if claim.breach(shorter := _without(case, [key])) == breach:
                case = shorter
        return case, breach

    def _in_time(self, keys: Iterable[str]) -> Iterator[str]:
        return takewhile(lambda _: self.script.deadline.left > 0, keys)


def _without(case: Case, keys: Iterable[str]) -> Case:
    dropped = set(keys)
    return {key: answer for key, answer in case.items() if key not in dropped}
