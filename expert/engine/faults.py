"""Puts contradictions, and rules that cannot be applied, into words."""

from itertools import combinations

from expert.compiler.graph import node_of
from expert.compiler.holdings import Evidence, Fault, ModelStep
from expert.compiler.program import SCALAR_TYPES, Conclusion, Rule, Slot
from expert.compiler.relational.bindings import host_failure
from expert.compiler.relational.bodies import head_of
from expert.compiler.wording import word_claim, word_fact, word_misfit
from expert.deadlines import until_deadline
from expert.engine.case import Instance
from expert.engine.firings import fired, matched, word_source
from expert.engine.inference import impossibility
from expert.engine.keys import word_path
from expert.engine.readout import offered, weigh
from expert.engine.solver import Solver
from expert.engine.state import State
from expert.errors import Contradiction, ExpertError, LimitError, RuleError
from expert.operators.certainty import TOLERANCE
from expert.operators.codec import Value
from expert.operators.functions import WATCHED_JOIN
from expert.operators.values import FAILED
from expert.text import show_value


def describe(state: State, fault: Fault, instance: Instance) -> ExpertError:
    subject = fault.subject
    if subject is None:
        graph, node = state.plan.graph, node_of(fault.culprits[0])
        if isinstance(step := graph.operators[node], ModelStep):
            return impossibility(state, step, instance)
        error = state.scene.failures[graph.operators[node], instance.up(graph.contexts[node]).column][1]
        assert isinstance(error, ExpertError)
        return error
    if isinstance(subject, Slot):
        return Contradiction(_contradiction(state, subject, instance), instance.key(subject.attribute))
    label = state.plan.program.label(subject if isinstance(subject, Rule) else subject.rule)
    if instance.parent:
        label += f", for {word_path(instance.path)},"
    if fault.kind == "host":
        return _host_failure(state, fault, instance, label)
    assert isinstance(subject, Conclusion)
    kind = "text" if fault.kind == "stray" else "number"
    value = state.scene.codec.decode(kind, state.read(fault.culprits[0], instance))
    if fault.kind == "strength":
        return RuleError(f"{label} works out a cf of {show_value(value)}, which is not in -1..1")
    return RuleError(f"{label} {word_misfit(subject.attribute.name, subject.attribute, value)}")


def word_kind(error: ExpertError) -> str:
    return "a contradiction" if isinstance(error, Contradiction) else "a problem"


def _host_failure(state: State, fault: Fault, instance: Instance, label: str) -> RuleError:
    graph, case = state.plan.graph, instance.up(state.plan.program.contexts[0])
    for call in map(node_of, fault.culprits):
        context = graph.contexts[call]
        for place in (instance if context.sees(instance.context) else case).below(context):
            if state.read(call, place) == FAILED:
                arguments = [state.read(arg, place) for arg in graph.args[call]]
                what, cause = state.scene.failures[graph.operators[call], *arguments]
                if graph.operators[call] is WATCHED_JOIN:
                    return LimitError(f"in {label.removesuffix(',')}, {cause}")
                return host_failure(label, what, cause)
    raise AssertionError("a fault was reported with no failed call")


def claims_of(state: State, evidence: Evidence, instance: Instance) -> list[tuple[Value | None, float]]:
    """Each value that a conclusion contributes to, and how much."""
    attribute = evidence.conclusion.attribute
    if attribute.type not in SCALAR_TYPES:
        pairs = [(evidence.conclusion.value, state.read(evidence.contribution, instance))]
    else:
        decode = state.scene.codec.decode
        pairs = [
            (decode(attribute.type, value), size)
            for value, size in until_deadline(offered(state, evidence, instance))
            if size
        ]
    return [(value, size) for value, size in pairs if size]


def _contradiction(state: State, slot: Slot, instance: Instance) -> str:
    attribute = slot.attribute
    sources: dict[tuple[Value | None, bool], list[tuple[float, Conclusion]]] = {}
    for evidence in state.plan.marks.evidence[slot]:
        for value, contribution in claims_of(state, evidence, instance):
            claim = value, contribution < 0
            sources.setdefault(claim, []).append((abs(contribution), evidence.conclusion))

    def says(claim: tuple[Value | None, bool], at_least: float) -> str:
        labels = {
            _source(state, each, claim[0], instance) for size, each in sources[claim] if size >= at_least
        }
        return word_claim(labels, word_fact(attribute, *claim, key=instance.key(attribute)))

    certain = sorted((claim for claim, found in sources.items() if 1 in dict(found)), key=str)
    for first, second in combinations(certain, 2):
        opposite = first[0] == second[0]
        if opposite or not (first[1] or second[1]):
            return f"{says(first, 1)}, but {says(second, 1)}, both for certain"
    tied = _tied(state, slot, instance)
    return f"{says((tied[0], False), 0)}, but {says((tied[1], False), 0)}, and neither is more certain"


def _source(state: State, conclusion: Conclusion, value: Value | None, instance: Instance) -> str:
    """The rule, with its strongest binding for the value if it has variables."""
    if conclusion.by_binding:
        solver = Solver.of(
            state, instance, conclusion.attribute.slot(value) if conclusion.reads_own_slot else None
        )
        bindings = matched(solver, conclusion, [value] * len(head_of(conclusion))) or {}
        found = fired(solver, conclusion, instance.context, [solver.about(instance) | bindings])
        if firing := max(found, key=lambda each: abs(each.size), default=None):
            return word_source(solver, firing)
    return state.plan.program.label(conclusion.rule)


def _tied(state: State, slot: Slot, instance: Instance) -> list[Value]:
    """The values that share the lead, at the first stage of the slot at which any do."""
    evidence = state.plan.marks.evidence[slot]
    by_rules = [each for each in evidence if each.conclusion.rule.kind != "default"]
    for stage in ([each for each in by_rules if not each.conclusion.reads_own_slot], by_rules, evidence):
        found = weigh(state, slot.attribute, stage, instance)
        top = max(found.values(), default=0.0)
        leaders = sorted(value for value, cf in found.items() if cf >= top - 2 * TOLERANCE)
        if len(leaders) > 1 and top > state.plan.program.level:
            return leaders
    raise AssertionError("a contradiction was reported with no cause")
