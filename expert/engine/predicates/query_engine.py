"""Queries the facts of one case: the rows, certainties and values of terms with variables."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from expert.compiler.analysis.conditions import Name, names_in
from expert.compiler.lowering.clauses.registry import Bound
from expert.compiler.lowering.clauses.relations import RelationLowering
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context, Slot
from expert.compiler.program.terms import Constant
from expert.datalog.clauses import Const, Relation
from expert.datalog.storage import Codes, Extent
from expert.engine.cases.fact_store import FactStore
from expert.engine.cases.facts import Facts
from expert.engine.cases.instances import Instance
from expert.engine.cases.keys import AssumedCertainty, Fact
from expert.engine.forward.state import State
from expert.engine.predicates.parameters import Contents, Parameters
from expert.errors import LimitError, RuleError
from expert.operators.base import Array, EvalContext
from expert.util.caching import cached_property
from expert.util.deadlines import check_deadline, until_deadline
from expert.util.interrupts import UNINTERRUPTED
from expert.values import NUMBER, Value, ValueType

Bindings = Mapping[Any, Value]
"""The value of each variable, and for each context the number of its instance."""

# Cases often agree in the few attributes that one rule reads.
_MOST_CACHED_ROWS = 50
_FEW = 100
_NO_KEY = np.zeros((1, 0), np.int32)
_CONSTANTS = (Constant, Const)


class Matches(NamedTuple):
    """Some rows, as a column of codes for each variable, and their certainties."""

    columns: dict[Name, Codes]
    certainties: Array

    @staticmethod
    def of(operands: Sequence[Any], cells: Codes, certainties: Array) -> Matches:
        named = {each: cells[:, at] for at, each in enumerate(operands) if type(each) not in _CONSTANTS}
        return Matches(named, certainties)

    def take(self, rows: Any) -> Matches:
        return Matches({name: codes[rows] for name, codes in self.columns.items()}, self.certainties[rows])


def _value_type(name: Name) -> ValueType:
    return NUMBER if isinstance(name, Context) else name.type


def _is_exact(operand: object) -> bool:
    return type(operand) is terms.Variable and operand.is_exact


def facts_of(case: Instance, eval_context: EvalContext) -> Facts:
    """Returns the facts of a case. A row of a table only gets its own once it has to be evaluated alone."""
    case.facts = case.facts or eval_context.case_block.facts_of(case.column)
    return case.facts


class QueryEngine:
    """Answers queries about one case, by deriving only what they need.

    `factoring` suits a few queries. Without it, many queries about neighbouring facts share their work.
    """

    def __init__(
        self,
        facts: Facts,
        case: Instance,
        states: Mapping[Bound, State],
        own: Slot | None = None,
        factoring: bool = True,
    ) -> None:
        self.facts = facts
        self.parameters = Parameters(states, case, own)
        self._factoring = factoring
        self._contents: dict[Relation, Contents] = {}

    @classmethod
    def of(
        cls, state: State, instance: Instance, own: Slot | None = None, factoring: bool = True
    ) -> QueryEngine:
        """Returns one for the case of an instance, as it is. All that it will read must be final."""
        case = instance.ancestor(state.plan.program.contexts[0])
        query_engine = cls(facts_of(case, state.eval_context), case, {Bound.ACTUAL: state}, own, factoring)
        if own is None:
            state.eval_context.parameters = state.eval_context.parameters or {}
            query_engine._contents = state.eval_context.parameters.setdefault(case, {})
        return query_engine

    @property
    def lowering(self) -> RelationLowering:
        return self.facts.lowering

    def is_assumed(self, fact: Fact) -> bool:
        return isinstance(self.parameters.case.answers.get(fact), AssumedCertainty)

    def instance_bindings(self, instance: Instance) -> dict[Name, Value]:
        """Returns the bindings that say which instance a rule is applied to."""
        if not instance.parent:
            return {}
        return {
            context: self.parameters.number(instance.ancestor(context))
            for context in instance.context.lineage()[1:]
        }

    # Relations

    def _contents_of(self, parameter: Relation) -> Contents:
        if parameter not in self._contents:
            self._contents[parameter] = self.parameters.contents(*parameter.origin)
        return self._contents[parameter]

    def extent(self, relation: Relation, columns: tuple[int, ...] = (), keys: Codes | None = None) -> Extent:
        """Derives the relation's rows with these keys. The caller must hold `facts.store.lock`."""
        store = self.facts.check_out()
        for each in self.lowering.parameters_of(relation):
            contents, old = self._contents_of(each), store.parameters.get(each, {})
            if contents is not old and contents != old:
                with UNINTERRUPTED:
                    _replace_contents(store, each, old, contents)
                    store.parameters[each] = contents
            store.parameters[each] = contents
        return store.database.derive(relation, frozenset(columns), keys, self._factoring or not columns)

    def keys(self, operands: Sequence[Hashable], given: Sequence[Bindings]) -> tuple[tuple[int, ...], Codes]:
        """Returns the bound columns and their distinct keys, for bindings that all have the same names."""
        first, code = given[0], self.facts.store.code
        columns = [at for at, each in enumerate(operands) if type(each) in _CONSTANTS or each in first]
        if not columns:
            return (), _NO_KEY
        known: list[Any] = [(operands[at], _is_exact(operands[at])) for at in columns]
        keys = {
            tuple(
                [code(each.value if type(each) in _CONSTANTS else row[each], exact) for each, exact in known]
            ): None
            for row in given
        }
        return tuple(columns), np.array(list(keys), np.int32)

    def read(self, relation: Relation, operands: Sequence[Hashable], given: Sequence[Bindings]) -> Matches:
        """Returns the rows that match any of the bindings, with columns for the bound names too."""
        check_deadline()
        with self.facts.store.lock:
            columns, keys = self.keys(operands, given)
            cache_key, known = self._cache_key(relation, columns, keys), self.facts.cache
            rows = known.get(cache_key) or self.extent(relation, columns, keys).rows(columns, keys)
            cells, certainties = rows
            if cache_key and len(cells) <= _MOST_CACHED_ROWS:
                self.facts.remember(cache_key, rows)
        return Matches.of(operands, cells, certainties)

    def _cache_key(self, relation: Relation, columns: tuple[int, ...], keys: Codes) -> Hashable:
        """Returns all that the rows depend on besides the facts, or None if they are not worth caching."""
        if (
            self._factoring and self.facts.touched
        ):  # Few queries are asked, and no other case has these facts.
            return None
        read = list(map(self._contents_of, self.lowering.parameters_of(relation)))
        if not read or max(len(keys), *map(len, read)) > _MOST_CACHED_ROWS:
            return None
        return relation, columns, keys.tobytes(), *[tuple(each.items()) for each in read]

    def decoded(self, found: Matches) -> Iterator[tuple[dict[Name, Value], float]]:
        """Yields each row's values and its certainty, in the order of the values."""
        store, count = self.facts.store, len(found.certainties)
        if not count:
            return
        for part in self._least_first(found) if count > _FEW else [found]:
            columns = [
                store.exact_values(codes) if _is_exact(name) else store.values(_value_type(name), codes)
                for name, codes in part.columns.items()
            ]
            rows = until_deadline(zip(*columns, part.certainties.tolist(), strict=True))
            for row in until_deadline(sorted(rows)):
                yield dict(zip(part.columns, row, strict=False)), row[-1]

    def _least_first(self, found: Matches) -> Iterator[Matches]:
        """Splits off the first rows in order, since the search for a question seldom reads on."""
        name, codes = next((name, codes) for name, codes in found.columns.items() if np.ptp(codes))
        ranks = self.facts.store.ranks(_value_type(name), codes)
        is_early = ranks <= np.partition(ranks, _FEW)[_FEW]
        yield found.take(is_early)
        yield found.take(~is_early)

    def contradictions(self, bound: Bound) -> Iterator[Fact]:
        """Yields the facts with certain evidence on both sides."""
        for each in self.lowering.predicates.may_contradict:
            relation = self.lowering.contradictions(each, bound)
            for row, _ in self.decoded(self.read(relation, each.parameters, [{}])):
                yield Fact(each, tuple(row.values()))

    # Terms

    def certainty(
        self, premise: terms.Premise, context: Context, given: Bindings, bound: Bound = Bound.ACTUAL
    ) -> float:
        """Returns the certainty of a premise whose variables are all bound."""
        lookups = self.lowering.lookups_of(premise, context, given, bound)
        found = ((self.read(each, key, [given]).certainties, default) for each, key, default in lookups)
        return max(float(certainties[0]) if len(certainties) else default for certainties, default in found)

    def fact(self, fact: Fact, bound: Bound = Bound.ACTUAL) -> float:
        predicate, lowering = fact.predicate, self.lowering
        atom = lowering.memo(predicate, "atom", lambda: terms.Atom(predicate, predicate.parameters))
        return self.certainty(atom, lowering.program.contexts[0], fact.bindings, bound)

    def bindings(
        self, premise: terms.Premise, context: Context, given: Sequence[Bindings], bound: Bound = Bound.ACTUAL
    ) -> Iterator[tuple[dict[Name, Value], float]]:
        """Returns each binding with a certainty above -1, or raises `UnboundVariable` if it cannot."""
        return self.decoded(self.read(*self.lowering.bindings_of(premise, context, given[0], bound), given))

    def partial_bindings(
        self, premise: terms.Premise, context: Context, given: Bindings, bound: Bound
    ) -> list[tuple[dict[Name, Value], float]]:
        """Returns the bindings that lack a variable, because its value is unknown."""
        source = self.lowering.partial_of(premise, context, given, bound)
        return list(self.decoded(self.read(*source, [given]))) if source else []

    def value(
        self, expression: terms.Expression, context: Context, given: Bindings, bound: Bound = Bound.ACTUAL
    ) -> tuple[Value | None, float]:
        """Returns the value and its certainty. With no value, that is 0 if unknown and 1 if undefined."""
        if isinstance(expression, Constant):
            return expression.value, 1.0
        if isinstance(expression, terms.Variable):
            return (given[expression], 1.0) if expression in given else (None, 0.0)
        if not given.keys() >= set(names_in(expression, context)):
            return None, 0.0
        variable, equation = self.lowering.query_terms.equation(expression)
        for row, certainty in self.bindings(equation, context, [given], bound):
            return row[variable], certainty
        return None, 0.0 if self.partial_bindings(equation, context, given, bound) else 1.0

    def could_change(self, term: terms.Term, context: Context, given: Bindings) -> bool:
        lowering = self.lowering
        return (
            lowering.partials.varies(term)
            and self.certainty(lowering.query_terms.unsettled(term), context, given, Bound.UPPER) > 0
        )


class BatchedQueryEngine(QueryEngine):
    """Answers a query about one instance by asking it of all the instances at once."""

    @cached_property
    def _answers(self) -> dict[object, dict[tuple[int, ...], Matches] | LimitError | None]:
        return {}

    def read(self, relation: Relation, operands: Sequence[Hashable], given: Sequence[Bindings]) -> Matches:
        if not given[0] or len(given) > 1 or set(map(type, given[0])) != {Context}:
            return super().read(relation, operands, given)
        contexts = [each for each in operands if isinstance(each, Context) and each in given[0]]
        if (cache_key := (relation, *operands)) not in self._answers:
            everywhere = list(map(self.instance_bindings, self.parameters.case.descendants([*given[0]][-1])))
            try:
                self._answers[cache_key] = _grouped(super().read(relation, operands, everywhere), contexts)
            except RuleError as error:  # Any other than a limit has to be put down to its instance.
                self._answers[cache_key] = error if isinstance(error, LimitError) else None
        if isinstance(groups := self._answers[cache_key], LimitError):
            raise groups
        if groups is None:
            return super().read(relation, operands, given)
        return groups[tuple([int(given[0][each]) for each in contexts])]  # type: ignore[arg-type]


def _grouped(found: Matches, names: Sequence[Name]) -> dict[tuple[int, ...], Matches]:
    rows = defaultdict(list)
    columns = [found.columns[each].tolist() for each in names]
    for row, *key in until_deadline(zip(range(len(found.certainties)), *columns, strict=True)):
        rows[tuple(key)].append(row)
    nothing = found.take(slice(0))
    return defaultdict(lambda: nothing, {key: found.take(np.array(each)) for key, each in rows.items()})


def _replace_contents(store: FactStore, relation: Relation, old: Contents, new: Contents) -> None:
    """Changes the rows of a parameter's relation from the old contents to the new."""
    database = store.database
    extent, codec = database.extent(relation), database.storage.codec
    changes: Contents = dict.fromkeys(old.keys() - new.keys(), math.nan)
    for row, value in new.items():
        # NaN differs from itself.
        if row not in old or (value != old[row] and repr(value) != repr(old[row])):
            changes[row] = value
    for row, value in changes.items():
        key = [database.storage.exact_code(each) if type(each) is tuple else store.code(each) for each in row]
        if relation.parts == 1:
            database.put_one(extent, key, value)
        else:
            parts = [*map(codec.encode, value)] if isinstance(value, tuple) else [value] * relation.parts
            database.put(extent, np.array([key], np.int32), np.array(parts))
