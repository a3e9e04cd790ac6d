"""Finds a `fact` statement that is repeated in one file, where a sum would count it once."""

from collections.abc import Iterator

from expert.authoring.checks.reporting import Finding
from expert.compiler.program.declarations import Program
from expert.compiler.program.unparse import unparse_atom, unparse_signature


def repeated_facts(program: Program) -> Iterator[Finding]:
    for predicate in program.predicates.values():
        seen = set()
        for row, _, at in predicate.static_facts if predicate.is_summed else ():
            file, _, _ = program.sources.locate(at)
            if (file, row) in seen:
                yield Finding(
                    "repeated-fact",
                    at,
                    f"{unparse_atom(predicate, row)} is stated twice, but a sum or an average counts it once",
                    "If these are two things, add an argument that tells them apart, such as an id, to "
                    f"{unparse_signature(predicate)}. If not, remove one.",
                )
            seen.add((file, row))
