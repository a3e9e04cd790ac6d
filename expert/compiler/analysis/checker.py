"""From statements to a checked program."""

from collections.abc import Callable

from expert.compiler.analysis.decision_tables import DecisionTableChecker
from expert.compiler.analysis.decisions import DecisionChecker, attribute_for
from expert.compiler.analysis.declarations import HostFunctions, declare
from expert.compiler.analysis.expectations import check_tests
from expert.compiler.analysis.model_queries import referred_to
from expert.compiler.analysis.models import Kinds
from expert.compiler.analysis.names import NameResolver
from expert.compiler.analysis.predicates import declare_predicate
from expert.compiler.analysis.queries import check_fact, check_goal
from expert.compiler.analysis.rule_bodies import report_unbound_variables
from expert.compiler.analysis.rules import RuleChecker
from expert.compiler.analysis.stratify import stratify
from expert.compiler.analysis.summed import mark_summed_predicates
from expert.compiler.program.declarations import Context, Goal, ModelVariable, Program
from expert.compiler.program.unparse import unparse_goal
from expert.language import syntax
from expert.language.loader import LoadedStatements
from expert.language.syntax import Token
from expert.util.text import fold
from expert.values import NUMBER
from expert.values.number import is_number


def check(
    loaded: LoadedStatements,
    host: HostFunctions,
    kinds: Kinds,
    is_network: bool,
    resolver: Callable[[Program], NameResolver] = NameResolver,
) -> Program:
    """Raises `LoadError` with every fault, those of parsing included."""
    decisions = [each for each in loaded.statements if type(each) is syntax.Decide]
    statements = [attribute_for(each) if type(each) is syntax.Decide else each for each in loaded.statements]
    if not loaded.is_complete:
        loaded.sources.raise_errors()
    program = Program(loaded.sources, [Context("", 0)])
    names = resolver(program)
    declare(statements, names, host, kinds)
    for decision in decisions:
        DecisionChecker(decision, names).check()
    if len(program.decisions) < len(decisions):
        loaded.sources.raise_errors()
    for statement in statements:
        if type(statement) is syntax.Predicate:
            declare_predicate(statement, names)
    program.is_relational = bool(program.predicates) or loaded.sources.contains_pattern(r"\?[^\s\"”,]")

    _share_missing_markers(program)

    rules = RuleChecker(names)
    for statement in statements:
        if type(statement) is syntax.Attribute:
            rules.definitions(statement)
    for statement in statements:
        if type(statement) is syntax.Rule:
            rules.rule(statement)
        elif type(statement) is syntax.DecisionTable:
            DecisionTableChecker(statement, rules).check()
        elif type(statement) is syntax.Stop:
            rules.stop(statement)
        elif type(statement) is syntax.Fact:
            check_fact(statement, names)
        elif type(statement) is syntax.FactsFile and (predicate := names.predicate(statement.name)):
            predicate.files += filter(None, [statement.file])
    program.goals = _goals([each for each in statements if type(each) is syntax.Goal], names)
    rules.overrides.link()
    check_tests(statements, rules)
    names.nulls.report()
    if is_network:
        (model,) = program.models.values()
        program.network_nodes = {
            key: ModelVariable(each.name, model, each) for key, each in model.variables.items()
        }
    program.goals = program.goals or _default_goals(program)

    stratify(program)
    if program.is_relational:
        report_unbound_variables(names, loaded.sources.error_positions())
    loaded.sources.raise_errors()
    if program.is_relational:
        mark_summed_predicates(program)
    return program


def _share_missing_markers(program: Program) -> None:
    """Tells each attribute what `table with missing` lists. As a number, -999 also matches -999.0."""
    words = frozenset(fold(each.strip()) for each in program.missing_markers)
    with_numbers = words | {float(each) for each in words if is_number(each)}
    for attribute in program.attributes.values() if words else ():
        attribute.missing_markers = with_numbers if attribute.type is NUMBER else words


def _goals(statements: list[syntax.Goal], names: NameResolver) -> list[Goal]:
    goals: dict[str, Goal] = {}
    for item in (item for statement in statements for item in statement.items):
        if not (goal := _goal(item, names)):
            continue
        earlier = goals.setdefault(goal.name, goal)
        if isinstance(item, syntax.Query) and unparse_goal(earlier) != unparse_goal(goal):
            message = f"{goal.name} is already a goal, with another `order by` or `top`"
            names.report(item.premise.at, message, "Keep one, or rename its variables.")
    return list(goals.values())


def _goal(item: syntax.Expression | syntax.Query, names: NameResolver) -> Goal | None:
    if isinstance(item, syntax.Query):
        return check_goal(item, names)
    if not isinstance(item, Token):
        return referred_to(item, names)
    program, key = names.program, fold(item.text)
    owners = [each for each in program.models.values() if key in each.variables and not each.context.parent]
    is_taken = names.find(item) or key in names.contexts or key in program.predicates
    if is_taken or len(owners) != 1 or not (variable := owners[0].variables[key]).is_readable:
        return names.attribute(item)
    return program.named_goals.setdefault(key, ModelVariable(variable.name, owners[0], variable))


def _default_goals(program: Program) -> list[Goal]:
    """All that the rules conclude, or with no rules, what the models are not given."""
    goals: list[Goal] = [
        *program.network_nodes.values(),
        *(each for each in program.attributes.values() if each.concluded),
    ]
    if goals:
        return goals
    for model in program.models.values():
        given = {link.variable.name for link in model.links}
        goals += [
            ModelVariable.of(model, each)
            for each in model.variables.values()
            if each.is_readable and each.name not in given
        ]
    return goals
