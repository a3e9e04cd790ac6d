"""Predicates against clingo and a slow, obvious evaluator, on seeded random programs."""

import json
import os
from dataclasses import replace
from itertools import pairwise, product
from random import Random

import pytest

import expert
from expert.util import switches
from tests.support.predicates.evaluate import LEVEL, Clash, Evaluator
from tests.support.predicates.generate import Generator
from tests.support.predicates.model import ARGUMENTS, is_variable, kb_text
from tests.support.predicates.peer import solved

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("EXPERT_EXAMPLES", "120"))
SHARES = {"interpreted": 0.15, "compiled": 0.45}


class Trial(Generator):
    """A program, its text, and the steps to print if it fails."""

    def __init__(self, seed, **switches):
        super().__init__(Random(seed), **switches)
        self.notes = [f"seed {seed}, {switches}"]
        self.text = self.written(self.program)

    def written(self, program):
        self.notes.append(kb_text(program, self.random))
        return self.notes[-1]

    def row(self, values, cf):
        if cf == 1 and self.chance(0.7):
            return list(values)
        return dict(zip(ARGUMENTS, values, strict=False), cf=cf)

    def case(self, facts, answers):
        case = dict(answers)
        for (relation, values), cf in facts.items():
            case.setdefault(relation.name, []).append(self.row(values, cf))
        self.notes.append(f"case: {case}")
        return case

    def reference(self, facts, answers):
        """None if there is a contradiction."""
        try:
            return Evaluator(self.program, facts, answers)
        except Clash as clash:
            self.is_clash_vague = clash.is_vague
            return None

    def sample(self, share=None):
        """A case and its reference."""
        facts, answers = self.facts(0.3), self.answers(share or self.pick([1, 1, 0.7, 0.2]))
        return self.case(facts, answers), self.reference(self.program.facts | facts, answers)


def on_random_programs(share, **fixed):
    """Runs `test(trial, kb)` on a share of the examples. Switches that are not fixed take turns."""

    def decorate(test):
        @pytest.mark.parametrize("kernels", ["interpreted", "compiled"])
        def run(kernels, monkeypatch):
            monkeypatch.setenv("EXPERT_KERNELS", kernels)
            for number in range(max(1, int(EXAMPLES * share * SHARES[kernels]))):
                switches = {"certainties": number % 4 != 0, "attributes": number % 2 == 1} | fixed
                trial = Trial(f"{test.__name__} {kernels} {number}", **switches)
                try:
                    test(trial, expert.loads(trial.text))
                except Exception as error:
                    error.add_note("\n".join(trial.notes))
                    raise

        return run

    return decorate


def settled(kb, case):
    """The result, or None if the case has a contradiction, pending or not."""
    try:
        result = kb.run(case)
        return None if result.pending else result
    except expert.Contradiction:
        return None


def unbound(relation):
    return tuple(f"?{letter}{at}" for at, letter in enumerate(relation.types))


def close(expected):
    return pytest.approx(expected, abs=1e-9)


def assert_rows(rows, expected, relation, pattern):
    variables, wanted = list(dict.fromkeys(filter(is_variable, pattern))), {}
    for values in relation.rows():
        binding, cf = dict(zip(pattern, values, strict=True)), expected.held[relation, values]
        if cf not in (0, -1) and values == tuple(binding[a] if a in variables else a for a in pattern):
            wanted[tuple(binding[variable] for variable in variables)] = cf
    found = [(tuple(row[variable[1:]] for variable in variables), row["cf"]) for row in rows]
    assert dict(found) == close(wanted), relation.key(pattern)
    assert len(found) == len(wanted), relation.key(pattern)
    for (first, a), (second, b) in pairwise(found):
        assert first < second if a == b == 1 else a >= b - 1e-9, relation.key(pattern)


def assert_query(source, expected, relation, pattern):
    if relation in expected.exact and not relation.is_attribute:
        rows = source.query(relation.key(pattern))
        assert_rows(rows, expected, relation, pattern)
        assert source.count(relation.key(pattern)) == len(rows), relation.key(pattern)


def assert_queries(source, expected):
    for relation in expected.exact:
        assert_query(source, expected, relation, unbound(relation))


def assert_certainties(result, expected, relations):
    for relation in relations:
        for values in relation.rows() if relation in expected.exact and relation.kind != "number" else ():
            found = result.certainty(relation.key(values), *(values if relation.is_attribute else ()))
            assert found == close(expected.held[relation, values]), (relation, values)


def assert_goals(result, expected):
    conclusions = result.to_dict()["conclusions"]
    for relation, pattern in expected.program.goals:
        if relation.is_attribute:
            assert_certainties(result, expected, [relation])
        elif relation in expected.exact:
            assert_rows(conclusions[relation.key(pattern)], expected, relation, pattern)


def by_value(rows):
    """A variable's name ends in its position."""
    names = sorted({name for row in rows for name in row} - {"cf"}, key=lambda name: name[::-1])
    return {tuple(row[name] for name in names): row["cf"] for row in rows}


def conclusions_of(result):
    return {
        (key, values): cf
        for key, rows in result.to_dict()["conclusions"].items()
        for values, cf in by_value(rows).items()
    }


def rows_of(source, program):
    return {
        (relation, values): cf
        for relation in program.of_kind("predicate", "askable")
        for values, cf in by_value(source.query(relation.key(unbound(relation)))).items()
    }


def test_the_reference_agrees_with_clingo():
    for seed in range(max(1, EXAMPLES // 4)):
        trial = Trial(seed)
        facts = trial.program.facts | trial.facts(0.3)
        true, expected = solved(trial.program, facts), trial.reference(facts, {})
        assert not expected.vague
        assert expected.held == {fact: 1 if fact in true else -1 for fact in expected.held}, trial.notes


@on_random_programs(0.16, certainties=False, attributes=False)
def test_certain_programs_give_the_facts_that_clingo_gives(trial, kb):
    for share in (0, 0.4):
        facts = trial.facts(share)
        true = solved(trial.program, trial.program.facts | facts)
        assert rows_of(kb.run(trial.case(facts, {})), trial.program) == dict.fromkeys(true, 1)


@on_random_programs(0.16)
def test_every_fact_has_the_certainty_of_the_reference(trial, kb):
    for _ in range(2):
        case, expected = trial.sample()
        if not expected:  # Only what a goal needs is derived, so make everything a goal.
            goals = [(relation, unbound(relation)) for relation in trial.program.derived()]
            thorough = expert.loads(trial.written(replace(trial.program, goals=goals)))
            assert trial.is_clash_vague or not settled(thorough, case)
            continue
        result = kb.run(case)
        assert not result.pending
        assert_goals(result, expected)
        assert_certainties(result, expected, trial.program.derived())
        assert_queries(result, expected)


def random_change(trial, facts, answers):
    """A session's method and its arguments, and the facts and answers that it leaves."""
    relation = trial.pick(trial.program.of_kind("predicate"))
    present = [values for of, values in facts if of is relation]
    old = trial.pick(present if present and trial.chance(0.85) else relation.rows())
    new, cf = trial.pick(relation.rows()), trial.fact_cf()
    without = {fact: each for fact, each in facts.items() if fact != (relation, old)}
    match trial.pick(
        ["add", "add_all", "remove", "remove", "replace"] + ["answer", "forget"] * trial.attributes
    ):
        case "add_all":
            added = {
                (relation, values): trial.fact_cf() for values in trial.random.sample(relation.rows(), 3)
            }
            rows = [trial.row(values, each) for (_, values), each in added.items()]
            return ("add_all", (relation.name, rows), {}), facts | added, answers
        case "remove":
            return ("remove", (relation.name, *old), {}), without, answers
        case "replace" if old in present:
            call = "replace", (relation.name, list(old), trial.row(new, cf)), {}
            return call, without | {(relation, new): cf}, answers
        case "forget" if answers:
            key = trial.pick(list(answers))
            return ("forget", (key,), {}), facts, {each: answers[each] for each in answers if each != key}
        case "answer" | "forget":
            asked = trial.pick(list(dict.fromkeys(trial.questions().values())))
            key, answer = asked.key(trial.pick(asked.rows())), trial.answer(asked)
            return ("answer", (key, answer), {}), facts, answers | {key: answer}
    values = old if trial.chance(0.3) else new
    return ("add", (relation.name, *values), {"cf": cf}), facts | {(relation, values): cf}, answers


@on_random_programs(0.08)
def test_a_session_follows_every_change(trial, kb):
    facts, answers = trial.program.facts, trial.answers(0.7)
    if not (expected := trial.reference(facts, answers)):
        return
    session, earlier = kb.session(trial.case({}, answers)), []
    for _ in range(10):
        (method, arguments, options), *after = random_change(trial, facts, answers)
        trial.notes.append(f"session.{method}(*{arguments}, **{options})")
        before, changed = session.answers, trial.reference(*after)
        try:
            getattr(session, method)(*arguments, **options)
        except expert.Contradiction:
            assert not changed
            assert session.answers == before
        else:
            if changed:
                (facts, answers), expected = after, changed
            else:  # The contradiction is pending, or no goal needs it.
                trial.notes.append("undone by resuming from the earlier answers")
                session = kb.session(before)
        for relation in trial.random.choices(trial.program.derived(), k=2):
            pattern = trial.pattern(relation)
            trial.notes.append(f"session.query({relation.key(pattern)!r})")
            assert_query(session, expected, relation, pattern)
        if trial.chance(0.3):
            trial.notes.append("session.result(), and every query")
            earlier.append((session.result(), expected))
            assert_queries(session, expected)
            resumed = kb.session(json.loads(json.dumps(session.answers)))
            assert rows_of(resumed, trial.program) == close(rows_of(session, trial.program))
    trial.notes.append("the last result, and then the earlier ones")
    assert_certainties(session.result(), expected, trial.program.derived())
    assert_queries(kb.session(session.answers), expected)
    for result, then in [(session.result(), expected), *earlier]:
        assert_goals(result, then)
        assert_queries(result, then)


def test_tidying_and_handing_passes_to_python_at_every_turn_changes_nothing(monkeypatch):
    monkeypatch.setattr(switches, "DELETIONS_BETWEEN_VACUUMS", 1)
    monkeypatch.setattr(switches, "SMALL_RELATION_ROWS", 4)
    monkeypatch.setattr(switches, "MOST_STEPS_IN_KERNEL", 3)
    test_a_session_follows_every_change("interpreted", monkeypatch)


@on_random_programs(0.08)
def test_a_bound_query_gives_the_matching_rows(trial, kb):
    case, expected = trial.sample()
    if not expected:
        return
    shared = kb.session(case)
    for relation in trial.program.derived():
        for bound in product([True, False], repeat=len(relation.types)):
            for session in (kb.session(case), shared):
                assert_query(session, expected, relation, trial.pattern(relation, bound))


@on_random_programs(0.08)
def test_the_order_of_rules_conditions_and_facts_changes_nothing(trial, kb):
    case, expected = trial.sample()
    if not expected:
        return
    reordered = {key: each[::-1] if isinstance(each, list) else each for key, each in reversed(case.items())}
    first, second = kb.run(case), expert.loads(trial.written(trial.program)).run(reordered)
    assert conclusions_of(second) == close(conclusions_of(first))
    assert rows_of(second, trial.program) == close(rows_of(first, trial.program))


@on_random_programs(0.12, attributes=True)
def test_a_consultation_ends_with_what_all_the_answers_would_give(trial, kb):
    facts, hidden = trial.facts(0.3), trial.answers(1)
    if not (expected := trial.reference(trial.program.facts | facts, hidden)):
        return
    session, asked = kb.session(trial.case(facts, {})), set()
    while question := session.next_question():
        trial.notes.append(f"asked {question.key}")
        assert question.key not in asked
        assert str(question.why())
        asked.add(question.key)
        session.answer(question.key, hidden[question.key])
    assert conclusions_of(session.result()) == close(conclusions_of(kb.run(trial.case(facts, hidden))))
    assert_goals(session.result(), expected)


@on_random_programs(0.08, attributes=True)
def test_a_table_gives_each_row_what_run_gives_it(trial, _):
    goals = [relation for relation in trial.program.derived() if relation.is_attribute]
    kb = expert.loads(trial.written(replace(trial.program, goals=[(goal, ()) for goal in goals])))
    keys = [key for key, relation in trial.questions().items() if relation.is_attribute]
    cases = [{key: each for key, each in trial.answers(0.8).items() if key in keys} for _ in range(6)]
    columns = {key: ["?" if case.get(key, 0) is None else case.get(key) for case in cases] for key in keys}
    trial.notes.append(f"columns: {columns}")
    table = kb.run_table(columns)
    for row, case in enumerate(cases):
        result = settled(kb, case)
        assert (result is None) == (table["error"][row] is not None), row
        for goal in goals if result else ():
            best = result.best(goal.name)
            held = [value for value, cf in result.values(goal.name) if cf > LEVEL]
            assert table[goal.name][row] == (held if goal.kind == "any of" else best), row
            cf = None if best is None else close(result.certainty(goal.name, best))
            assert table[f"{goal}_cf"][row] == cf, row


@on_random_programs(0.08)
def test_any_fact_can_be_explained(trial, kb):
    case, expected = trial.sample()
    if not expected:
        return
    result = kb.run(case)
    for relation in trial.program.of_kind("predicate", "askable") + trial.program.derived() * 3:
        key = relation.key(trial.pick(relation.rows()))
        assert key in str(result.how(key))
        assert key in str(result.why_not(key))


@on_random_programs(0.08, certainties=False, attributes=False)
def test_how_traces_a_derived_fact_back_to_given_ones(trial, kb):
    case, expected = trial.sample()
    result = kb.run(case)
    true = {relation.key(values) for (relation, values), cf in expected.held.items() if cf == 1}
    derived = true - {relation.key(values) for relation, values in expected.facts}
    for key in trial.random.sample(sorted(derived), min(len(derived), 5)):
        lines = [line for line in result.how(key).walk() if line.kind == "fact"]
        # A fact is explained once, so it may be a leaf in one place and have its reasons in another.
        explained = {line.key for line in lines if any(each.kind == "rule" for each in line.children)}
        assert key in explained
        assert {line.key for line in lines} & derived <= explained, key
