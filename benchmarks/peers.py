"""The contestants. Each takes a case and gives the certainty of every goal that has evidence."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import clips

import expert
from benchmarks.workloads import THRESHOLD, Workload

Runner = Callable[[dict], dict[str, float]]

# A premise within 1e-9 of the threshold does not hold, and the peers must agree on that.
LEVEL = THRESHOLD + 1e-9

# As in the examples that come with CLIPS, each contribution is a fact, and one rule merges them in pairs.
_CLIPS_PRELUDE = """
(deftemplate attribute (slot name) (slot certainty))
(deffunction combined (?a ?b)
   (if (and (> ?a 0) (> ?b 0)) then (return (- (+ ?a ?b) (* ?a ?b))))
   (if (and (< ?a 0) (< ?b 0)) then (return (+ ?a ?b (* ?a ?b))))
   (/ (+ ?a ?b) (- 1 (min (abs ?a) (abs ?b)))))
(defrule combine-certainties (declare (salience 100))
   ?first <- (attribute (name ?name) (certainty ?a))
   ?second <- (attribute (name ?name) (certainty ?b))
   (test (neq ?first ?second))
   =>
   (retract ?first)
   (modify ?second (certainty (combined ?a ?b))))
(deffunction goals (?names)
   (bind ?found (create$))
   (do-for-all-facts ((?fact attribute)) (member$ ?fact:name ?names)
      (bind ?found (create$ ?found ?fact:name ?fact:certainty)))
   ?found)
"""


def signed(conclusions: dict[str, list[expert.Finding]]) -> dict[str, float]:
    """Our conclusions in the form that the peers give theirs."""
    return {goal: cf if value else -cf for goal, findings in conclusions.items() for value, cf in findings}


def clips_text(workload: Workload) -> str:
    rules = []
    for number, rule in enumerate(workload.rules):
        patterns, strengths = [], []
        for place, (name, negated) in enumerate(rule.conditions):
            test = f"(< ?c{place} {-LEVEL})" if negated else f"(> ?c{place} {LEVEL})"
            patterns.append(f"(attribute (name {name}) (certainty ?c{place}&:{test}))")
            strengths.append(f"(- 0 ?c{place})" if negated else f"?c{place}")
        contribution = f"(* {rule.cf} (min {' '.join(strengths)}))"
        action = f"(assert (attribute (name {rule.conclusion}) (certainty {contribution})))"
        rules.append(
            f"(defrule r{number} (declare (salience {-rule.layer})) {' '.join(patterns)} => {action})"
        )
    return _CLIPS_PRELUDE + "\n".join(rules)


@contextmanager
def as_file(text: str, name: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(text, encoding="utf-8")
        yield str(path)


def load_clips(path: str) -> clips.Environment:
    environment = clips.Environment()
    environment.load(path)
    environment.eval("(set-fact-duplication TRUE)")
    return environment


def clips_runner(workload: Workload) -> Runner:
    """The answers go in as the plain arguments of one call, and the goals come out of another.

    That is the quickest way found. A call for each fact, or a list as an argument, slows down with use.
    """
    variables = " ".join(f"?{name}" for name in workload.inputs)
    facts = " ".join(f"(assert (attribute (name {name}) (certainty ?{name})))" for name in workload.inputs)
    interface = f"""
        (deffunction answer ({variables}) {facts} TRUE)
        (deffunction results () (goals (create$ {" ".join(workload.goals)})))
    """
    with as_file(clips_text(workload) + interface, "rules.clp") as path:
        environment = load_clips(path)

    def run(case: dict) -> dict[str, float]:
        environment.reset()
        environment.call("answer", *[_certainty(case[name]) for name in workload.inputs])
        environment.run()
        found = environment.call("results")
        return dict(zip(found[0::2], found[1::2], strict=True))

    return run


def _certainty(answer: bool | dict) -> float:
    return 1.0 if answer is True else -1.0 if answer is False else answer["yes"]


def _combined(a: float, b: float) -> float:
    if a >= 0 and b >= 0:
        return a + b - a * b
    if a <= 0 and b <= 0:
        return a + b + a * b
    return (a + b) / (1 - min(abs(a), abs(b)))


def python_runner(workload: Workload, tuned: bool) -> Runner:
    """The rules as one function over local variables, which checks nothing and cannot explain.

    Plainly written, a rule takes the `min` of its conditions. Tuned, it stops at the first that fails,
    and makes no call for `min`.
    """
    lines = [f"{name} = certainty(case[{name!r}])" for name in workload.inputs]
    lines += [f"{name} = 0.0" for layer in workload.layers for name in layer]
    for rule in workload.rules:
        terms = ["-" * negated + name for name, negated in rule.conditions]
        conclude = f"    {rule.conclusion} = combined({rule.conclusion}, premise * {rule.cf})"
        if tuned:
            tests = [
                f"{name} < {-LEVEL}" if negated else f"{name} > {LEVEL}" for name, negated in rule.conditions
            ]
            lines += [f"if {' and '.join(tests)}:", f"    premise = {terms[0]}"]
            lines += [*(f"    if {term} < premise: premise = {term}" for term in terms[1:]), conclude]
        else:
            lines += [f"premise = min({', '.join(terms)})", f"if premise > {LEVEL}:", conclude]
    lines.append(f"return {{{', '.join(f'{goal!r}: {goal}' for goal in workload.goals)}}}")
    scope = {"certainty": _certainty, "combined": _combined}
    exec("def run(case):\n    " + "\n    ".join(lines), scope)
    return scope["run"]
