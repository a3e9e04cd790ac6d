"""Warnings about a knowledge base that loads, but probably does not say what its author meant."""

from itertools import chain

from expert.authoring.checks.collisions import colliding_rules
from expert.authoring.checks.encoding import AnyCases
from expert.authoring.checks.firing import idle_rules
from expert.authoring.checks.granularity import Granularity
from expert.authoring.checks.memory import rules_without_memory
from expert.authoring.checks.model_inputs import one_sided_inputs
from expert.authoring.checks.reach import Reach
from expert.authoring.checks.repeats import repeated_rules
from expert.authoring.checks.reporting import Warning, reported
from expert.authoring.checks.scales import Scales
from expert.authoring.checks.tables import table_faults
from expert.authoring.checks.unused import unconcluded, unread_inputs
from expert.authoring.checks.usage import Usage
from expert.garbage import without_collection
from expert.knowledge_base import KnowledgeBase

__all__ = ["Warning", "warnings_in"]


def warnings_in(kb: KnowledgeBase) -> list[Warning]:
    """Those that no comment silences, in the order of their places."""
    program = kb.program
    with without_collection():
        usage, reach = Usage(program), Reach(program)
        scales = Scales(usage.comparisons, Granularity(program))
        cases = AnyCases(reach, scales, usage.tested_for_known)
        findings = chain(
            idle_rules(program, usage, cases),
            repeated_rules(program, usage, cases),
            colliding_rules(program, reach, scales),
            table_faults(program, usage, cases),
            rules_without_memory(program, reach),
            one_sided_inputs(program, reach),
            unconcluded(program, reach),
            unread_inputs(program, usage),
        )
        return reported(findings, program.sources)
