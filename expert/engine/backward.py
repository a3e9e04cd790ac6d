"""Backward chaining: walks from the goals, through whatever could still change, to an unasked input."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from expert.caching import cached_property
from expert.compiler.graph import node_of
from expert.compiler.holdings import Fault, ModelStep
from expert.compiler.program import Advice, Attribute, Context, Goal, ModelVariable, Query
from expert.deadlines import check_deadline
from expert.engine.case import Instance
from expert.engine.inference import to_blame
from expert.engine.inquiry import inquire
from expert.engine.outlook import Outlook
from expert.engine.seeking import Leads, Seeker
from expert.engine.trail import Purpose, Trail, Wanted
from expert.operators.base import EVERYTHING, Inquiry, Ref, Window, crossing
from expert.operators.instances import Every
from expert.operators.relational import Relational

_POSITIVE = crossing(0.0)
_LAST = 1 << 60
_MOST_MISSES = 20
_new = tuple.__new__  # Twice as fast as calling a named tuple's class.


class Lead(NamedTuple):
    """A node that matters within its window."""

    ref: Ref
    instance: Instance
    window: Window


class Search:
    def __init__(self, outlook: Outlook) -> None:
        self.outlook = outlook
        self.machine = outlook.machine
        self.plan = outlook.machine.plan
        self.graph = self.plan.graph
        self.case = outlook.state.instances[0][0]
        self._seen: set[Lead] = set()
        self._postponed: set[tuple[Attribute, Instance]] = set()
        self._open_columns: dict[Ref, bytes] = {}

    @cached_property
    def _seeker(self) -> Seeker:
        return Seeker(self)

    def always_asked(self) -> Wanted | None:
        for instance in self.case.walk() if self.machine.always else ():
            for attribute in self.machine.always.get(instance.context, ()):
                if attribute not in instance.answers:
                    return Wanted(attribute, instance)
        return None

    def next_question(
        self, goals: Sequence[Goal], with_advice: bool, faults: Iterable[tuple[Fault, Instance]]
    ) -> Wanted | None:
        for purpose, leads in self._purposes(goals, with_advice, faults):
            if wanted := self._follow(leads):
                wanted.purpose = purpose
                return wanted
        return None

    def _purposes(
        self, goals: Sequence[Goal], with_advice: bool, faults: Iterable[tuple[Fault, Instance]]
    ) -> Iterator[tuple[Purpose, Sequence[Lead | Leads]]]:
        for goal in goals:
            for leads in self._for_goal(goal):
                yield goal, leads
        of_case = self.outlook.reader(self.case)
        for advice, ref in self.plan.marks.advice if with_advice else ():
            if advice.context.parent or of_case(ref)[1] > 0:
                for leads in self._for_advice(advice, ref):
                    yield advice, leads
        for fault, instance in faults:
            yield fault, self.mattering([(fault.ref, _POSITIVE)], instance)

    def _for_goal(self, goal: Goal) -> Iterator[Sequence[Lead | Leads]]:
        if isinstance(goal, Query):
            yield [self._seeker.goal(goal)]
        elif isinstance(goal, ModelVariable):
            for instance in self._instances(goal.model.context):
                if self.outlook.is_phantom(instance):
                    yield [Lead(0, instance, EVERYTHING)]  # Any node leads to asking whether it exists.
                else:
                    yield [inquire(self, goal, instance, None)]
        else:
            for instance in self._unsettled(goal.context, self.machine.outline(goal).refs):
                yield from self.leads_for(goal, instance)

    def _for_advice(self, advice: Advice, ref: Ref) -> Iterator[list[Lead]]:
        """What it quotes may change, even where it is sure to be given."""
        quoted = [part for part in advice.text if isinstance(part, Attribute)]
        refs = [ref, *(each for part in quoted for each in self.machine.outline(part).refs)]
        for instance in self._unsettled(advice.context, None if advice.by_binding else refs):
            low, high = self.outlook.bounds(ref, instance)
            if low <= 0 < high or (high > 0 and self.outlook.is_phantom(instance)):
                yield [Lead(ref, instance, _POSITIVE)]
            elif low > 0:
                if advice.by_binding:  # Other bindings may bring more of it.
                    yield [Lead(ref, instance, _POSITIVE)]
                for part in quoted:
                    yield from self.leads_for(part, instance.up(part.context))

    def _instances(self, context: Context) -> list[Instance]:
        """Those of the context in order, each list followed by its phantom if it has one."""
        if not context.parent:
            return [self.case]
        instances = []
        for parent in self._instances(context.parent):
            instances += parent.of(context)
            if phantom := self.outlook.phantoms.get((parent, context)):
                instances.append(phantom)
        return instances

    def _unsettled(self, context: Context, refs: Iterable[Ref] | None) -> list[Instance]:
        """The instances, without the real ones in which none of these nodes could change."""
        if not context.parent or refs is None:
            return self._instances(context)
        is_open = self.outlook.open_columns(refs, context)
        real = len(self.outlook.state.instances[context.index])
        return [each for each in self._instances(context) if is_open[each.column] or each.column >= real]

    def leads_for(self, attribute: Attribute, instance: Instance) -> Iterator[list[Lead]]:
        """What could still change anything about the attribute, most pressing first."""
        outline = self.machine.outline(attribute)
        if self.outlook.is_phantom(instance):
            yield [Lead(outline.refs[0], instance, EVERYTHING)]
            return
        # Most nodes are settled, and the rows of the instance's own context show that at a glance.
        is_open, rows, contexts = self.outlook.open_rows(instance), self.plan.rows, self.graph.contexts
        own = instance.context
        nodes = [
            ref
            for ref in outline.refs
            if contexts[node := ref if ref >= 0 else ~ref] is not own or is_open[rows[node]]
        ]
        if not nodes:
            return
        # The first rule that is still open nearly always matters to its own value. Making sure of that
        # is much less work than sorting out all the rules of a wide attribute.
        open_rules = (
            (node, refs)
            for node, refs in outline.rules
            if (is_open[rows[node]] if contexts[node] is own else self.outlook.is_open(node, instance))
        )
        for node, refs in islice(open_rules, _MOST_MISSES):
            leads = self.mattering([(ref, EVERYTHING) for ref in refs], instance)
            for lead in self._rules_behind(attribute, leads):
                if node_of(lead.ref) == node:
                    yield [lead]
                    break
        yield self._in_rule_order(attribute, self.mattering([(ref, EVERYTHING) for ref in nodes], instance))

    def _follow(self, first: Sequence[Lead | Leads]) -> Wanted | None:
        """Depth first, without recursion. A node that matters always has an argument that does."""
        graph, seen, subjects = self.graph, self._seen, self.plan.subjects
        stack: list[tuple[Any, Trail | None]] = [(lead, None) for lead in reversed(first)]
        while stack:
            check_deadline()
            lead, trail = stack.pop()
            if type(lead) is not Lead:
                if isinstance(lead, Wanted):
                    return lead
                if following := next(lead, None):
                    stack += [(lead, trail), following]
                continue
            if lead in seen:
                continue
            seen.add(lead)
            ref, instance, window = lead
            node = ref if ref >= 0 else ~ref
            if instance.parent and self.outlook.is_phantom(instance):
                while instance.parent and self.outlook.is_phantom(instance.parent):
                    instance = instance.parent
                return Wanted(instance.context, instance.parent or instance, trail)

            if subject := subjects.get(node):
                if isinstance(subject, Context) or subject not in self.plan.marks.known_by_rules:
                    return Wanted(subject, instance, trail)
                if (subject, instance) in self._postponed:
                    continue
                # Its rules are tried first, and it is only asked if they have no question left.
                self._postponed.add((subject, instance))
                stack.append((Wanted(subject, instance, trail), trail))
                leads = self.mattering([(self.plan.marks.known_by_rules[subject], _POSITIVE)], instance)
            else:
                if reason := graph.reasons.get(node):
                    trail = Trail(reason, instance, trail)
                if isinstance(step := graph.operators[node], Relational):
                    window = window if ref >= 0 else (-window[1], -window[0])
                    stack.append(
                        (self._seeker.step(step, int(graph.params[node]), instance, window, trail), trail)
                    )
                    continue
                if isinstance(step, ModelStep):
                    stack.append((self._of_model(step, int(graph.params[node]), instance, trail), trail))
                    continue
                owner = graph.owners[node]
                leads = self._in_rule_order(owner, self._below(lead)) if owner else self._below(lead)
            while leads:
                stack.append((leads.pop(), trail))
        return None

    def _of_model(self, step: ModelStep, output: int, instance: Instance, trail: Trail | None) -> Leads:
        reading, limits = step.outputs[output]
        yield from ((lead, trail) for lead in self.mattering([(ref, EVERYTHING) for ref in limits], instance))
        if reading:
            yield from inquire(self, reading, instance, trail)
            return
        for link in to_blame(self.outlook.state, step, instance):
            for leads in self.leads_for(link.attribute, instance.up(link.attribute.context)):
                yield from ((lead, trail) for lead in leads)

    def _rules_behind(self, attribute: Attribute, leads: list[Lead]) -> Iterator[Lead]:
        """Looks through the nodes that assemble the attribute, to the rules and inputs that matter."""
        pending, opened = leads[::-1], set()
        while pending:
            lead = pending.pop()
            node = node_of(lead.ref)
            if self.graph.owners[node] is not attribute or node in self.plan.subjects:
                yield lead
            elif lead not in opened:
                opened.add(lead)
                pending += reversed(self._below(lead))

    def _in_rule_order(self, attribute: Attribute, leads: list[Lead]) -> list[Lead]:
        def place_in_file(lead: Lead) -> int:
            reason = self.graph.reasons.get(node_of(lead.ref))
            return reason.order if reason else _LAST

        return sorted(self._rules_behind(attribute, leads), key=place_in_file)

    def _below(self, lead: Lead) -> list[Lead]:
        """The arguments through which the node could change."""
        ref, instance, window = lead
        if ref < 0:
            ref, window = ~ref, (-window[1], -window[0])
        graph, bounds = self.graph, self.outlook.reader(instance)
        operator, args = graph.operators[ref], graph.args[ref]
        needs = operator.needs(_new(Inquiry, (ref, args, graph.params[ref], window, bounds)))
        source = graph.contexts[args[0] if args[0] >= 0 else ~args[0]]
        if source.parent is not instance.context:
            return self.mattering(needs, instance if source is instance.context else instance.up(source))
        ((arg, window),) = needs
        if (is_open := self._open_columns.get(arg)) is None:
            is_open = self._open_columns[arg] = self.outlook.open_columns([arg], source)
        children = [child for child in instance.of(source) if is_open[child.column]]
        leads = [lead for child in children for lead in self.mattering([(arg, window)], child)]
        phantom = self.outlook.phantoms.get((instance, source))
        if phantom and isinstance(operator, Every) and self.outlook.bounds(arg, phantom)[0] < window[1]:
            leads.append(Lead(arg, phantom, window))
        return leads

    def mattering(self, needs: Iterable[tuple[Ref, Window]], instance: Instance) -> list[Lead]:
        leads, bounds = [], self.outlook.reader(instance)
        for ref, window in needs:
            low, high = bounds(ref)
            if low < high and low < window[1] and high > window[0]:
                leads.append(_new(Lead, (ref, instance, window)))
        return leads
