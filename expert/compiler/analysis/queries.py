"""Checks facts, goals with variables, and the queries that come after loading."""

from dataclasses import replace
from typing import Any

from expert.compiler.analysis.exact_variables import mark_exact_variables
from expert.compiler.analysis.expressions import ExpressionTyper
from expert.compiler.analysis.model_queries import ModelQueryTyper
from expert.compiler.analysis.names import NameResolver
from expert.compiler.analysis.relational_terms import RelationalTyper, report_unbound
from expert.compiler.analysis.safety import SafetyAnalysis, UnboundVariable
from expert.compiler.analysis.scoping import scope_disjuncts, walk
from expert.compiler.program import terms
from expert.compiler.program.declarations import Program, Query
from expert.compiler.program.terms import Constant, Variable
from expert.compiler.program.unparse import unparse
from expert.language import syntax
from expert.language.parser import parse_cell
from expert.language.sources import Sources
from expert.language.syntax import Call, Token
from expert.util.text import fold


def check_fact(statement: syntax.Fact, names: NameResolver) -> None:
    call, strength = statement.call, statement.strength
    if not (predicate := names.predicate(call.name)):
        return
    tokens = (each for each in walk(call.arguments) if isinstance(each, Token))
    for token in tokens:
        if token.type == "VARIABLE" or (token.type, token.text) == ("NAME", "_"):
            hint = "For something that is so of many things, write a rule."
            names.report(token.at, "a fact has no variables", hint)
            return
    arguments = RelationalTyper(names).arguments(predicate, call.arguments, call.at)
    names.take_used()
    values = tuple(each.value for each in arguments if isinstance(each, Constant))
    is_plain_cf = not strength or (isinstance(strength, Token) and strength.type == "NUMERAL")
    if len(values) < len(arguments) or not is_plain_cf:
        names.report(call.at, "a fact has plain values and a plain cf", "Quote a text, or write a rule.")
    elif values:
        cf = names.number(strength, -1, 1, "a cf") if isinstance(strength, Token) else 1.0
        predicate.static_facts.append((values, cf, call.at))


def check_goal(written: syntax.Query, names: NameResolver) -> Query | None:
    assert isinstance(written.premise, Call)
    return _check(written, names) if names.predicate(written.premise.name) else None


def _parsed(text: str) -> tuple[syntax.Query | None, Sources]:
    sources = Sources()
    text = " ".join(text.splitlines()).rstrip()
    return parse_cell(Token("CELL", text, sources.add("<query>", text)), "query", sources), sources


def read_query(program: Program, text: str) -> Query:
    """Parses and checks the text of a query. Raises `LoadError`."""
    written, sources = _parsed(text)
    names = NameResolver(program, sources)
    query = written and _check(written, names, is_query=True)
    names.nulls.report()
    sources.raise_errors()
    assert isinstance(query, Query)
    return query


def read_event(program: Program, text: str) -> tuple[terms.ModelQuery, list[float]]:
    """Parses an event of a model. Returns its probability's term, and its limits. Raises `LoadError`."""
    written, sources = _parsed(str(text))
    names = NameResolver(program, sources)
    query = written and ModelQueryTyper(names, ExpressionTyper(names).typed).of_event("P", written.premise)
    limits = [each.value for each in query.limits if isinstance(each, Constant)] if query else []
    if query and len(limits) < len(query.limits):
        sources.report(
            0, "an event that is asked about afterwards has plain numbers", "Or write it in a formula."
        )
    sources.raise_errors()
    assert query
    return query, limits  # type: ignore[return-value]


def _check(written: syntax.Query, names: NameResolver, is_query: bool = False) -> Query | None:
    typer, errors, at = RelationalTyper(names, is_query), names.sources.error_count, written.premise.at
    with typer.statement([written.premise]):
        named = typer.scopes.outermost
        premise = scope_disjuncts(typer.premise(written.premise), named.values())
    names.take_used()
    if errors == names.sources.error_count and not any(
        isinstance(each, terms.Atom) for each in terms.walk(premise)
    ):
        names.report(at, "this query names no predicate", "A query is like: parent(tom, ?child)")
    elif terms.reads_case(premise):
        names.report(
            at, "a query is about predicates, and this reads an attribute", "Write a rule that joins them."
        )
    if "?cf" in named:
        names.report(named["?cf"].at, "each row has its certainty under the name cf", "Rename this variable.")
    for token, _ in written.ordering:
        if fold(token.text) not in named:
            hint = "Sort by one of its variables."
            names.sources.report_unknown(
                token.at, f"there is no variable {token.text} here", token.text, named, hint
            )
    if written.top and not (written.top.text.isdigit() and len(written.top.text) < 16):
        names.report(written.top.at, "`top` takes a whole number", "Write, say: top 5")
    if errors == names.sources.error_count:
        try:
            SafetyAnalysis().use(premise, names.program.contexts[0], ())
        except UnboundVariable as error:
            assert isinstance(error.name, Variable)
            report_unbound(names, error.name)
    if errors < names.sources.error_count:
        return None
    ordering = [(named[fold(token.text)], is_descending) for token, is_descending in written.ordering]
    name, top = unparse(premise), int(written.top.text) if written.top else None
    text = name
    if keys := [f"{each.name} desc" if is_descending else each.name for each, is_descending in ordering]:
        text += f" order by {', '.join(keys)}"
    if top is not None:
        text += f" top {top}"
    query = Query(name, text, premise, terms.free_variables(premise), ordering, top)
    _parameterize(query)
    mark_exact_variables([query.premise])
    return query


def _parameterize(query: Query) -> None:
    """Replaces the query's constants with variables, and notes their values in `constants`."""

    def parameter_for(part: terms.Expression) -> terms.Expression:
        if not isinstance(part, Constant):
            return part
        variable = Variable(part.type, f"{terms.PARAMETER_PREFIX}{len(query.constants)}{part.type}")
        query.constants[variable] = part.value
        return variable

    def change(part: Any) -> Any:
        if isinstance(part, terms.Atom):
            return replace(part, arguments=list(map(parameter_for, part.arguments)))
        if isinstance(part, terms.Compare):
            return replace(part, operands=list(map(parameter_for, part.operands)))
        return part

    query.premise = terms.rewritten(query.premise, change)
