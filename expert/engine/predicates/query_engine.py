"""Answers questions about the facts of one case, by deriving what they need."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from expert.compiler.analysis.conditions import Name, Operand, Use, names_in
from expert.compiler.lowering.clauses.literals import Bound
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
from expert.operators.base import Array
from expert.util.caching import cached_property
from expert.util.deadlines import check_deadline, until_deadline
from expert.values import NUMBER, Value, ValueType

Bindings = Mapping[Any, Value]
"""The value of each variable, and for each context the number of its instance."""

# Cases often agree in the few attributes that one rule reads.
_MOST_REMEMBERED_ROWS = 50
_FEW = 100
_NO_KEY = np.zeros((1, 0), np.int32)
_CONSTANTS = (Constant, Const)


class Matches(NamedTuple):
    """Some rows, as the codes of each name that was not bound, and their certainties."""

    columns: dict[Name, Codes]
    certainties: Array

    def take(self, rows: Any) -> Matches:
        return Matches({name: codes[rows] for name, codes in self.columns.items()}, self.certainties[rows])


def _value_type(name: Name) -> ValueType:
    return NUMBER if isinstance(name, Context) else name.type


class QueryEngine:
    """`factoring` suits a few questions.

    Without it, many questions about neighbouring facts share their work.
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
        """For the case that an instance belongs to, as it is now. All that it will read must be final."""
        case = instance.ancestor(state.plan.program.contexts[0])
        assert case.facts
        query_engine, eval_context = (
            cls(case.facts, case, {Bound.ACTUAL: state}, own, factoring),
            state.eval_context,
        )
        if own is None:
            eval_context.parameters = eval_context.parameters or {}
            query_engine._contents = eval_context.parameters.setdefault(case, {})
        return query_engine

    @property
    def lowering(self) -> RelationLowering:
        return self.facts.lowering

    def is_assumed(self, fact: Fact) -> bool:
        return isinstance(self.parameters.case.answers.get(fact), AssumedCertainty)

    def instance_bindings(self, instance: Instance) -> dict[Name, Value]:
        """The bindings that say which instance a rule is applied to."""
        return {
            context: self.parameters.number(instance.ancestor(context))
            for context in instance.context.lineage()[1:]
        }

    # Relations

    def _contents_of(self, parameter: Relation) -> Contents:
        if parameter not in self._contents:
            self._contents[parameter] = self.parameters.contents(*parameter.origin)
        return self._contents[parameter]

    def extent(
        self, store: FactStore, relation: Relation, columns: tuple[int, ...] = (), keys: Codes | None = None
    ) -> Extent:
        """For use within `with facts`."""
        for each in self.lowering.parameters_of(relation):
            contents, old = self._contents_of(each), store.parameters.get(each, {})
            if contents is not old and contents != old:
                _replace_contents(store, each, old, contents)
            store.parameters[each] = contents
        return store.database.derive(relation, frozenset(columns), keys, self._factoring or not columns)

    def keys(self, operands: Sequence[Hashable], given: Sequence[Bindings]) -> tuple[tuple[int, ...], Codes]:
        """The columns that are bound and their distinct keys, from bindings that all have the same names."""
        first, code = given[0], self.facts.store.code
        columns = [place for place, each in enumerate(operands) if type(each) in _CONSTANTS or each in first]
        if not columns:
            return (), _NO_KEY
        known_operands: list[Any] = [operands[place] for place in columns]
        keys = {
            tuple(
                [code(each.value if type(each) in _CONSTANTS else row[each]) for each in known_operands]
            ): None
            for row in given
        }
        return tuple(columns), np.array(list(keys), np.int32)

    def read(self, relation: Relation, operands: Sequence[Hashable], given: Sequence[Bindings]) -> Matches:
        """The rows that match any of the bindings. It has columns for the names that those bind too."""
        check_deadline()
        with self.facts as store:
            columns, keys = self.keys(operands, given)
            cache_key, known = self._cache_key(relation, columns, keys), self.facts.remembered
            rows = known.get(cache_key) or self.extent(store, relation, columns, keys).rows(columns, keys)
            cells, certainties = rows
            if cache_key and len(cells) <= _MOST_REMEMBERED_ROWS:
                self.facts.remember(cache_key, rows)
        named = {each: cells[:, place] for place, each in enumerate(operands) if type(each) not in _CONSTANTS}
        return Matches(named, certainties)  # type: ignore[arg-type]

    def _cache_key(self, relation: Relation, columns: tuple[int, ...], keys: Codes) -> Hashable:
        """All that the rows depend on besides the facts, or None if they are not worth remembering."""
        read = list(map(self._contents_of, self.lowering.parameters_of(relation)))
        if not read or max(len(keys), *map(len, read)) > _MOST_REMEMBERED_ROWS:
            return None
        return relation, columns, keys.tobytes(), *[tuple(each.items()) for each in read]

    def decoded(self, found: Matches) -> Iterator[tuple[dict[Name, Value], float]]:
        """The rows in the order of their values."""
        store, count = self.facts.store, len(found.certainties)
        if not count:
            return
        for part in self._first_few_apart(found) if count > _FEW else [found]:
            columns = [store.values(_value_type(name), codes) for name, codes in part.columns.items()]
            rows = until_deadline(zip(*columns, part.certainties.tolist(), strict=True))
            for row in until_deadline(sorted(rows)):
                yield dict(zip(part.columns, row, strict=False)), row[-1]

    def _first_few_apart(self, found: Matches) -> Iterator[Matches]:
        """The search for a question seldom reads on."""
        name, codes = next((name, codes) for name, codes in found.columns.items() if np.ptp(codes))
        ranks = self.facts.store.ranks(_value_type(name), codes)
        is_early = ranks <= np.partition(ranks, _FEW)[_FEW]
        yield found.take(is_early)
        yield found.take(~is_early)

    def partial_relation(self, use: Use, bound: Bound) -> tuple[Relation, list[Operand]] | None:
        lowering = self.lowering
        with lowering.lock:
            projection = lowering.partials.projection(use.source)
        if projection is None:
            return None
        return lowering.of(use.source, bound, True), [use.arguments[each] for each in projection]

    def contradictions(self, bound: Bound) -> Iterator[Fact]:
        """The facts with certain evidence on both sides."""
        predicates = self.lowering.predicates
        for each in predicates.may_contradict:
            for row, _ in self.decoded(
                self.read(predicates.contradictions(each, bound), each.parameters, [{}])
            ):
                yield Fact(each, tuple(row.values()))

    # Terms

    def use(self, premise: terms.Premise, context: Context, given: Bindings) -> Use:
        return self.lowering.use(premise, context, frozenset(given))

    def certainty(
        self, premise: terms.Premise, context: Context, given: Bindings, bound: Bound = Bound.ACTUAL
    ) -> float:
        """For a premise whose variables are all bound."""
        lookups = self.lowering.lookups(self.use(premise, context, given), bound)
        found = (
            (self.read(relation, key, [given]).certainties, default) for relation, key, default in lookups
        )
        return max(float(certainties[0]) if len(certainties) else default for certainties, default in found)

    def fact(self, fact: Fact, bound: Bound = Bound.ACTUAL) -> float:
        predicate, lowering = fact.predicate, self.lowering
        atom = lowering.query_terms.memo(
            predicate, "atom", lambda: terms.Atom(predicate, predicate.parameters)
        )
        return self.certainty(atom, lowering.program.contexts[0], fact.bindings, bound)

    def bindings(
        self, premise: terms.Premise, context: Context, given: Sequence[Bindings], bound: Bound = Bound.ACTUAL
    ) -> Iterator[tuple[dict[Name, Value], float]]:
        """Each binding of the premise's names that has a certainty above -1.

        Raises `Unbound` if they cannot be listed.
        """
        use = self.use(premise, context, given[0])
        return self.decoded(self.read(self.lowering.of(use.source, bound), use.arguments, given))

    def partial_bindings(
        self, premise: terms.Premise, context: Context, given: Bindings, bound: Bound
    ) -> list[tuple[dict[Name, Value], float]]:
        """Those that lack a variable whose value is unknown."""
        partial = self.partial_relation(self.use(premise, context, given), bound)
        return list(self.decoded(self.read(*partial, [given]))) if partial else []

    def value(
        self, expression: terms.Expression, context: Context, given: Bindings, bound: Bound = Bound.ACTUAL
    ) -> tuple[Value | None, float]:
        """The value and its certainty. With no value that is 0 if it is unknown, and 1 if it is undefined."""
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
    """For what will be asked of every instance of a context: it asks about them all at once."""

    @cached_property
    def _answers(self) -> dict[object, dict[tuple[int, ...], Matches] | LimitError | None]:
        return {}

    def read(self, relation: Relation, operands: Sequence[Hashable], given: Sequence[Bindings]) -> Matches:
        if len(given) > 1 or set(map(type, given[0])) != {Context}:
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
    database = store.database
    extent, codec = database.extent(relation), database.storage.codec
    changes: Contents = dict.fromkeys(old.keys() - new.keys(), math.nan)
    for row, value in new.items():
        # NaN differs from itself.
        if row not in old or (value != old[row] and repr(value) != repr(old[row])):
            changes[row] = value
    for row, value in changes.items():
        key = [store.code(each) for each in row]
        if relation.parts == 1:
            database.put_one(extent, key, value)
        else:
            parts: Any = (
                [codec.encode(each) for each in value]
                if isinstance(value, tuple)
                else [value] * relation.parts
            )
            database.put(extent, np.array([key], np.int32), np.array(parts))
