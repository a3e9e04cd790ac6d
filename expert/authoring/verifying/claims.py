"""The claims that can be verified. Each has a formula for its counterexamples, and a test of one case."""

from collections.abc import Sequence
from dataclasses import replace

from expert.api.result import Result
from expert.authoring.verifying.answer_space import Case, InstancePath, has_relations, paths_of
from expert.authoring.verifying.certainties import shown_above
from expert.authoring.verifying.graph_encoder import PREDICATES, GraphEncoder
from expert.authoring.verifying.predicates import reads_only_facts
from expert.authoring.verifying.smtlib import FALSE, negated
from expert.compiler.lowering.graph import node_of
from expert.compiler.program.declarations import Attribute, Goal, Query
from expert.engine.compiled import CompiledKB
from expert.engine.forward.readout import format_held_value
from expert.errors import Contradiction, LoadError, RuleError
from expert.language.parser import parse_cell
from expert.language.sources import Sources
from expert.language.syntax import Token
from expert.operators.base import Ref
from expert.values import ANY_OF, YES_NO

CERTAIN_OR_UNKNOWN = "answers that are certain or unknown"


class Replay:
    """The engine's run of a case: its result, or else its `error`."""

    def __init__(self, kb: CompiledKB, case: Case) -> None:
        self.kb, self.case, self.error = kb, case, ""
        try:
            self.evaluated = kb.evaluate_answers(case, kb.evaluator)
            self.result = Result(kb, self.evaluated, None)
            self.error = next((f"pending: {each}" for each in self.result.pending), "")
        except (Contradiction, RuleError) as error:
            self.error = str(error)

    def held(self, attribute: Attribute) -> dict[str, str | None]:
        """Returns what holds of the attribute, by the key of each instance."""
        state, instances = self.evaluated.state, self.evaluated.case.descendants(attribute.context)
        return {each.key(attribute): format_held_value(state, attribute, each) for each in instances}

    def positives(self, ref: Ref) -> list[bool]:
        instances = self.evaluated.case.descendants(self.kb.evaluator.plan.graph.contexts[node_of(ref)])
        return [self.evaluated.state.read(ref, each) > 0 for each in instances]

    def is_complete(self) -> bool:
        given = {key.casefold() for key, answer in self.case.items() if answer is not None}
        return all(
            key.casefold() in given or (_waits_for_rules(attribute) and held is not None)
            for attribute in self.kb.program.inputs
            for key, held in self.held(attribute).items()
        )


def _waits_for_rules(attribute: Attribute) -> bool:
    return attribute.concluded and attribute.ask == "ask"


def holds(encoder: GraphEncoder, ref: Ref, path: InstancePath, level: float) -> str:
    """Returns a formula for the node being above the level, as a result would show it."""
    return shown_above(encoder.script, encoder.value(ref, path), level)


def positives(encoder: GraphEncoder, ref: Ref, are_wanted: bool = True) -> list[str]:
    """Returns, for each instance, a formula for it existing with the node positive, or else not positive."""
    script, context, found = encoder.script, encoder.graph.contexts[node_of(ref)], []
    for path in paths_of(context, encoder.count):
        positive = script.above(encoder.value(ref, path))
        found.append(
            script.all([encoder.exists(context, path), positive if are_wanted else negated(positive)])
        )
    return found


def has_violation(encoder: GraphEncoder) -> str:
    """Returns a formula for the case having a contradiction or a rule's error."""
    return encoder.script.any(
        each for violation in encoder.node_map.violations for each in positives(encoder, violation.ref)
    )


def certainties_of(encoder: GraphEncoder, attribute: Attribute) -> dict[object, Ref]:
    holdings = (encoder.node_map.slots[slot] for slot in attribute.slots.values())
    return {value: ref for each in holdings for value, ref in each.certainties.items()}


def concluded(encoder: GraphEncoder, attribute: Attribute, path: InstancePath) -> str:
    """Returns a formula for something holding of the attribute, in the sense of `format_held_value`."""
    script, program = encoder.script, encoder.program
    if None in attribute.slots and (scalar := encoder.node_map.slots[attribute.slots[None]].scalar):
        defined = script.is_defined(encoder.value(scalar.best.value, path))
        return script.all([defined, holds(encoder, scalar.certainty, path, program.cutoff)])
    refs = certainties_of(encoder, attribute)
    found = []
    for value, ref in refs.items():
        below = [refs[each] for each in attribute.parents if value in attribute.ancestors(each)]
        refined = script.any(
            holds(encoder, each, path, program.establish_cutoff(attribute)) for each in below
        )
        found.append(script.all([holds(encoder, ref, path, program.cutoff), negated(refined)]))
    if attribute.type in (YES_NO, ANY_OF):
        found.append(script.all(holds(encoder, ~ref, path, program.cutoff) for ref in refs.values()))
    return script.any(found)


def _complete(encoder: GraphEncoder) -> str:
    """Returns a formula for every list being closed and every input having a value."""
    script = encoder.script
    parts = [
        encoder.is_closed(context, path)
        for parent in encoder.program.contexts
        for context in parent.children
        for path in paths_of(parent, encoder.count)
    ]
    for attribute in encoder.program.inputs:
        for path in paths_of(attribute.context, encoder.count):
            by_rules = concluded(encoder, attribute, path) if _waits_for_rules(attribute) else FALSE
            parts.append(script.any([encoder.answers.known(attribute, path), by_rules]))
    return script.all(parts)


def _without_violations(encoder: GraphEncoder, formula: str) -> str:
    """Returns the formula plus "the case has no violation".

    If the formula is exact, violations that need an abstraction are left out, for the replay to catch.
    """
    parts, is_exact = [formula], not encoder.not_encoded()
    for violation in encoder.node_map.violations if formula != FALSE else ():
        before = set(encoder.read)
        found = positives(encoder, violation.ref)
        if is_exact and encoder.not_encoded():
            encoder.read = before
        else:
            parts += map(negated, found)
    return encoder.script.all(parts)


class Claim:
    """A statement about every case of one knowledge base, or of two versions."""

    covers = CERTAIN_OR_UNKNOWN

    def __init__(self, name: str, text: str, *kbs: CompiledKB) -> None:
        self.name, self.text, self.kbs = name, text, kbs
        self.not_encoded: list[str] = []
        """The features that the claim's formula leaves out. If there are any, the solver cannot prove it."""
        if any(map(has_relations, kbs)):
            self.covers += ", with the stated facts"

    def trivial_proof(self) -> str | None:
        """Returns why the claim holds, if showing that takes no solver."""
        return None

    def counterexample_formula(self, encoders: Sequence[GraphEncoder]) -> str:
        """Returns a formula that is true of every case that breaks the claim."""
        raise NotImplementedError

    def failure_on(self, case: Case) -> str | None:
        """Runs the case, and returns how it breaks the claim, if it does."""
        raise NotImplementedError


class Consistent(Claim):
    """The claim that no case has a contradiction or a rule's error."""

    def __init__(self, kb: CompiledKB) -> None:
        super().__init__("consistent", "no answers cause a contradiction or an error in a rule", kb)

    def counterexample_formula(self, encoders: Sequence[GraphEncoder]) -> str:
        return has_violation(encoders[0])

    def failure_on(self, case: Case) -> str | None:
        return Replay(self.kbs[0], case).error or None


class Concludes(Claim):
    """The claim that complete answers give a goal a conclusion."""

    covers = "complete answers that are certain"

    def __init__(self, kb: CompiledKB, goal: Goal) -> None:
        super().__init__("concludes", f"complete answers give {goal.name} a conclusion", kb)
        self.goal = goal
        self.not_encoded = [] if isinstance(goal, Attribute) else [PREDICATES]

    def trivial_proof(self) -> str | None:
        if (
            not isinstance(self.goal, Query)
            or not reads_only_facts(self.goal)
            or self.kbs[0].program.functions
        ):
            return None
        replay = Replay(self.kbs[0], {})
        if replay.error or replay.result.best(self.goal.name) is None:
            return None
        return "it follows from the stated facts, whatever the answers"

    def counterexample_formula(self, encoders: Sequence[GraphEncoder]) -> str:
        (encoder,), goal = encoders, self.goal
        if not isinstance(goal, Attribute):
            return FALSE
        script, paths = encoder.script, paths_of(goal.context, encoder.count)
        lacking = script.any(
            script.all([encoder.exists(goal.context, path), negated(concluded(encoder, goal, path))])
            for path in paths
        )
        return _without_violations(encoder, script.all([lacking, _complete(encoder)]))

    def failure_on(self, case: Case) -> str | None:
        replay, goal = Replay(self.kbs[0], case), self.goal
        if replay.error or not replay.is_complete():
            return None
        held = (
            replay.held(goal) if isinstance(goal, Attribute) else {goal.name: replay.result.best(goal.name)}
        )
        return next((f"{key} has no conclusion" for key, each in held.items() if each is None), None)


class Property(Claim):
    """The claim that a premise holds when the answers are complete, and is never false."""

    def __init__(self, kb: CompiledKB, premise: str) -> None:
        premise = " ".join(premise.splitlines()).strip()
        super().__init__("property", premise, _with_stop_conditions(kb, premise))
        self._true, self._false = (ref for _, ref in self.kbs[0].evaluator.plan.node_map.stops[-2:])

    def counterexample_formula(self, encoders: Sequence[GraphEncoder]) -> str:
        (encoder,), script = encoders, encoders[0].script
        unproven = script.any(positives(encoder, self._true, are_wanted=False))
        broken = [*positives(encoder, self._false), script.all([unproven, _complete(encoder)])]
        return _without_violations(encoder, script.any(broken))

    def failure_on(self, case: Case) -> str | None:
        if (replay := Replay(self.kbs[0], case)).error:
            return None
        if any(replay.positives(self._false)):
            return "the property is false"
        if replay.is_complete() and not all(replay.positives(self._true)):
            return "the answers are complete, and the property does not hold"
        return None


def _with_stop_conditions(kb: CompiledKB, premise: str) -> CompiledKB:
    """Returns the knowledge base with a `stop when` for the premise and one for its negation."""
    sources = Sources()
    parse_cell(Token("CELL", premise, sources.add("<property>", premise)), "query", sources)
    sources.raise_errors()
    text = f"{kb.spec.bundle.text}\nstop when (\n{premise}\n)\nstop when not (\n{premise}\n)\n"
    try:
        return CompiledKB(replace(kb.spec, bundle=replace(kb.spec.bundle, text=text)))
    except LoadError as error:
        moved = (replace(each, file="<property>", line=1) for each in error.diagnostics)
        raise LoadError(dict.fromkeys(moved)) from None
