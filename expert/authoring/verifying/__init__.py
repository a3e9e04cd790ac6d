"""Proves claims about every case of a knowledge base, or finds a case against them. It needs z3."""

from expert.api.knowledge_base import KnowledgeBase
from expert.authoring.solving import Deadline
from expert.authoring.verifying.claims import Claim, Concludes, Consistent, Property
from expert.authoring.verifying.verifier import Verdict, Verifier
from expert.authoring.verifying.versions import Agrees
from expert.compiler.program.declarations import ModelVariable
from expert.engine.compiled import CompiledKB, compiled_kb

__all__ = ["Verdict", "verify"]


def verify(
    kb: KnowledgeBase,
    *,
    that: str | list[str] | None = None,
    against: KnowledgeBase | None = None,
    seconds: float = 7.0,
) -> list[Verdict]:
    """A verdict for each property and for the old version, or with neither, for faults and each goal."""
    deadline, new = Deadline(seconds), compiled_kb(kb)
    claims: list[Claim] = [Property(new, each) for each in ([that] if isinstance(that, str) else that or [])]
    if against:
        claims.append(Agrees(new, compiled_kb(against)))
    if not claims:
        goals = [goal for goal in new.program.goals if not isinstance(goal, ModelVariable)]
        claims = [Consistent(new), *(Concludes(new, goal) for goal in goals)]
    verifiers: dict[tuple[CompiledKB, ...], Verifier] = {}
    verdicts = []
    for place, claim in enumerate(claims):
        if claim.kbs not in verifiers:
            verifiers[claim.kbs] = Verifier(claim)
        # The first claims do most of the translating, so none gets less than a third of what is left.
        share = deadline.left / min(len(claims) - place, 3)
        verdicts.append(verifiers[claim.kbs].decide(claim, share))
    return verdicts
