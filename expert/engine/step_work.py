"""What one relational step gives for one instance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from expert.compiler import terms
from expert.compiler.lower_steps import Job
from expert.compiler.program import Advice, Conclusion
from expert.compiler.relational.bodies import head_of
from expert.compiler.relational.literals import World
from expert.compiler.wording import word_misfit
from expert.deadlines import until_deadline
from expert.engine.firings import contradiction
from expert.engine.solver import Bindings, Solver
from expert.errors import RuleError
from expert.operators.base import Scene
from expert.operators.certainty import combine
from expert.operators.codec import Value, plain_number
from expert.operators.relational import Output, Relational
from expert.text import fold

Ends = Sequence[float]
"""A node's value, or its least and its greatest."""

WIDEST: dict[int, Ends] = {Output.FAULT: (-1.0, -1.0), Output.VALUE: (-math.inf, math.inf)}


@dataclass(slots=True)
class Work:
    solver: Solver
    step: Relational
    job: Job
    worlds: Sequence[World]
    given: Bindings
    scene: Scene
    key: object

    def reader(self) -> Callable[[int], Ends]:
        subject = self.job.subject
        if subject is None:
            ends = [self._clash(world) for world in self.worlds]
            return lambda _: ends
        if isinstance(subject, Conclusion | Advice):
            read = self._evidence(subject)
        elif isinstance(subject, terms.Premise):
            ends = [
                self.solver.certainty(subject, self.job.context, self.given, world) for world in self.worlds
            ]
            read = lambda _: ends  # noqa: E731
        else:
            read = self._value(subject)
        return lambda output: [-1.0] * len(self.worlds) if output == Output.FAULT else read(output)

    def _clash(self, world: World) -> float:
        if (fact := next(self.solver.clashes(world), None)) is None:
            return -1.0
        if world is World.NOW:
            self.scene.failures[self.key] = "", contradiction(self.solver, *fact)
        return 1.0

    def _value(self, expression: terms.Expression) -> Callable[[int], Ends]:
        if len(self.worlds) > 1 and self.solver.could_change(expression, self.job.context, self.given):
            return lambda output: WIDEST.get(output, (0.0, 1.0))
        value, certainty = self.solver.value(expression, self.job.context, self.given, self.worlds[0])
        number = math.nan if value is None else self.scene.codec.encode(value)
        return lambda output: [number if output == Output.VALUE else certainty] * len(self.worlds)

    def _evidence(self, outcome: Conclusion | Advice) -> Callable[[int], Ends]:
        if len(self.worlds) > 1 and (self.given or self._varies(outcome)):
            sizes = [evidence(self.solver, outcome, self.given, world) for world in self.worlds]
        else:
            sizes = [evidence(self.solver, outcome, self.given)] * len(self.worlds)
        rests = [0.0] * len(self.worlds)
        if len(self.worlds) > 1 and (
            rest := self.solver.lowering.outcomes.evidence(outcome, World.HIGH, True)
        ):
            rests[1] = self.solver.read(rest, list(self.given), [self.given]).certainties.max(initial=0.0)
        if isinstance(outcome, Conclusion) and outcome.expression:
            sizes = [self._fitted(outcome, each) for each in sizes]

        def read(output: int) -> Ends:
            if output == Output.VALUE:
                return (
                    self._bag(sizes[0]) if sizes[0] == sizes[-1] and not rests[-1] else WIDEST[Output.VALUE]
                )
            key = (self.step.values[output],) if output >= 0 and head_of(outcome) else None
            found = (each.get(key, 0.0) if key else max(each.values(), default=0.0) for each in sizes)
            return list(map(max, found, rests))

        return read

    def _varies(self, outcome: Conclusion | Advice) -> bool:
        lowering = self.solver.lowering
        return any(
            map(lowering.openness.varies, [lowering.probes.conclusion(outcome)[0], *outcome.results()])
        )

    def _fitted(
        self, conclusion: Conclusion, sizes: dict[tuple[Value, ...], float]
    ) -> dict[tuple[Value, ...], float]:
        """The evidence by declared value. A value that the attribute cannot have is an error."""
        attribute = conclusion.attribute
        fitted: dict[tuple[Value, ...], float] = {}
        for (value,), size in until_deadline(sizes.items()):
            declared = attribute.values.get(fold(str(value))) if attribute.values else value
            is_outside = (
                isinstance(value, int | float)
                and conclusion.cf > 0
                and not attribute.low <= value <= attribute.high
            )
            if (declared is None or is_outside) and len(self.worlds) == 1:
                label = self.solver.lowering.program.label(conclusion.rule)
                raise RuleError(f"{label} {word_misfit(attribute.name, attribute, value)}")
            if declared is not None:
                key = (plain_number(declared) if isinstance(declared, float) else declared,)
                fitted[key] = combine([fitted[key], size]) if key in fitted else size
        return fitted

    def _bag(self, sizes: dict[tuple[Value, ...], float]) -> Ends:
        values = [self.scene.codec.encode(value) for (value,) in until_deadline(sizes)]
        self.scene.bags.append((np.array(values), np.array(list(sizes.values()))))
        return [len(self.scene.bags) - 1.0] * len(self.worlds)


def evidence(
    solver: Solver, outcome: Conclusion | Advice, given: Bindings, world: World = World.NOW
) -> dict[tuple[Value, ...], float]:
    """The size of what the rule contributes for each value of its expression, or of the variables in its
    advice.
    """
    relation, head = (
        solver.lowering.outcomes.evidence(outcome, world),
        solver.lowering.probes.conclusion(outcome)[1],
    )
    assert relation
    rows = solver.decoded(solver.read(relation, [*given, *head], [given]))
    return {
        tuple(each.value if isinstance(each, terms.Constant) else row[each] for each in head): size
        for row, size in rows
        if size > 0
    }
