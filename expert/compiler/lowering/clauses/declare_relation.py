"""Relations before they have their clauses, and the heads that those get."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import Operand
from expert.compiler.lowering.clauses.literals import arguments
from expert.compiler.lowering.clauses.partial_relations import Variant
from expert.compiler.program.declarations import Predicate
from expert.datalog.clauses import Clause, Relation
from expert.datalog.vm.storage_kernel import MAXIMUM

Clauses = Iterator[Clause]


def declare_predicate(predicate: Predicate) -> Relation:
    return Relation(len(predicate.signature), is_predicate=True)


def declare_relation(
    columns: Sequence[Operand],
    needs: Collection[Operand],
    projection: tuple[int, ...] | None,
    merge: int = MAXIMUM,
) -> Relation:
    kept = columns if projection is None else [columns[column] for column in projection]
    return Relation(len(kept), merge, frozenset(column for column, each in enumerate(kept) if each in needs))


def heads(
    variants: list[Variant],
    columns: Sequence[Operand],
    projection: tuple[int, ...] | None,
    rest_only: bool = False,
) -> Iterator[tuple[Variant, tuple[Hashable, ...]]]:
    """The variants that make whole rows or, with the firm columns, the others. Each comes with its head."""
    for variant in variants:
        is_whole = c.is_known(columns, variant.known) and not (rest_only and variant.is_rest)
        if is_whole == (projection is None):
            yield (
                variant,
                arguments(columns if projection is None else [columns[column] for column in projection]),
            )
