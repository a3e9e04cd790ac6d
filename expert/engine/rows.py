"""The rows of a goal or a query."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from expert.compiler import terms
from expert.compiler.program import Program, Query
from expert.compiler.queries import read_query
from expert.compiler.relational.literals import World
from expert.compiler.wording import word
from expert.deadlines import check_deadline, until_deadline
from expert.engine.fact_store import FactStore
from expert.engine.readout import Finding
from expert.engine.solver import Found, Solver
from expert.errors import ExpertError
from expert.operators.base import Array
from expert.operators.certainty import neat
from expert.relations.clauses import Relation
from expert.relations.table_kernel import BLANK, DEATHS, ROWS, UNSURE

_MOST_TEXTS = 1024
# So few rows are sorted sooner than numpy would start.
_FEW_ROWS = 30


class Queries:
    """Reads the text of a query.

    Those that only differ in their constants share one premise, and so their views.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._shapes: dict[str, Query] = {}
        self.read = lru_cache(_MOST_TEXTS)(self._read)

    @property
    def shape_count(self) -> int:
        """What has been compiled for each is kept for as long as the knowledge base is."""
        return len(self._shapes)

    def _read(self, text: str) -> Query:
        if not isinstance(text, str):
            raise ExpertError(f"a query is a text like 'parent(tom, ?child)', not a {type(text).__name__}")
        query = read_query(self._program, text)
        model = self._shapes.setdefault(word(query.premise), query)
        same = dict(zip(terms.free(query.premise), terms.free(model.premise), strict=True))
        query.premise, query.variables = model.premise, [same[each] for each in query.variables]
        query.ordering = [(same[each], is_descending) for each, is_descending in query.ordering]
        query.given = {same[each]: value for each, value in query.given.items()}
        return query


def _source(solver: Solver, query: Query) -> tuple[Relation, Sequence[Any]]:
    lowering = solver.lowering
    if not (found := query.sources.get(lowering)):
        use = solver.use(query.premise, lowering.program.contexts[0], query.given)
        found = query.sources[lowering] = lowering.of(use.source, World.NOW), use.arguments
    return found


def derive_rows(solver: Solver, query: Query) -> None:
    """Raises whatever reading them would."""
    with solver.facts as store:
        relation, operands = _source(solver, query)
        solver.table(store, relation, *solver.keys(operands, [query.given]))


def _lists_denials(query: Query) -> bool:
    return isinstance(query.premise, terms.Atom)


def _listed(solver: Solver, query: Query) -> Found:
    found = solver.read(*_source(solver, query), [query.given])
    if not np.count_nonzero(found.certainties != 1):
        return found
    certainties = neat(found.certainties)
    kept = (certainties != 0) & (certainties > (-1 if _lists_denials(query) else 0))
    return Found(found.columns, certainties).part(kept)


def count_rows(solver: Solver, query: Query) -> int:
    count = None
    if not query.given:
        with solver.facts as store:
            header = solver.table(store, _source(solver, query)[0]).header
            if not header[UNSURE] or _lists_denials(query):
                count = header[ROWS] - header[DEATHS] - header[BLANK]
    if count is None:
        count = len(_listed(solver, query).certainties)
    return count if query.top is None else min(count, query.top)


def _columns(solver: Solver, query: Query) -> Sequence[Sequence[Any]]:
    """The values of each variable, and last the certainties. They go by `order by`, certainty and value."""
    store, found = solver.facts.store, _listed(solver, query)
    is_few = len(found.certainties) <= _FEW_ROWS
    if not is_few:
        found = found.part(_order_of_many(store, query, found)[: query.top])
    columns = [store.values(each.type, found.columns[each]) for each in query.variables]
    check_deadline()
    columns.append(found.certainties.tolist())
    return _few_in_order(query, columns) if is_few and columns[-1] else columns


def _order_of_many(store: FactStore, query: Query, found: Found) -> np.ndarray:
    ranks = {each: store.ranks(each.type, found.columns[each]) for each in query.variables}
    keys = [-ranks[each] if is_descending else ranks[each] for each, is_descending in query.ordering]
    if found.certainties.min() < 1:
        keys.append(_doubts(found.certainties))
    check_deadline()
    return np.lexsort([*keys, *ranks.values()][::-1])


def _few_in_order(query: Query, columns: list[list[Any]]) -> Sequence[Sequence[Any]]:
    is_certain = min(columns[-1]) == 1
    doubts = columns[-1] if is_certain else _doubts(np.array(columns[-1])).tolist()
    rows = sorted(zip(doubts, *columns, strict=True))
    for variable, is_descending in reversed(query.ordering):
        rows.sort(key=itemgetter(1 + query.variables.index(variable)), reverse=is_descending)
    return [column[: query.top] for column in zip(*rows, strict=True)][1:]


def _doubts(certainties: Array) -> Array:
    """Rounding errors make no difference, but what is certain comes before what nearly is."""
    doubts: Array = -np.round(certainties, 9) - (certainties == 1)
    return doubts


def list_rows(solver: Solver, query: Query) -> list[dict[str, Any]]:
    columns = _columns(solver, query)
    names = [*(each.name[1:] for each in query.variables), "cf"]
    rows = list(map(dict.copy, repeat(dict.fromkeys(names), len(columns[-1]))))
    for name, column in zip(names, columns, strict=True):  # Twice as fast as row by row.
        for row, value in zip(rows, column, strict=True):
            row[name] = value
    return rows


def row_findings(solver: Solver, query: Query) -> list[Finding]:
    """A row's value is that of its one variable, a tuple for several, and True for none."""
    *columns, certainties = _columns(solver, query)
    if not columns:
        return [Finding(True, cf) for cf in certainties]
    values = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
    return list(map(Finding, until_deadline(values), certainties))


def row_of(query: Query, finding: Finding) -> dict[str, Any]:
    values: Any = (finding.value,) if len(query.variables) == 1 else finding.value if query.variables else ()
    return dict(zip((each.name[1:] for each in query.variables), values, strict=True))
