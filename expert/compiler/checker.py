"""From statements to a checked program."""

from expert.compiler.declarations import HostFunctions, declare
from expert.compiler.names import Names
from expert.compiler.order import order_slots
from expert.compiler.program import Context, Program
from expert.compiler.rules import RuleChecker
from expert.compiler.tables import TableChecker
from expert.language import syntax
from expert.language.loader import Loaded


def check(loaded: Loaded, host: HostFunctions) -> Program:
    """Raises `LoadError` with every fault, those of parsing included."""
    statements = loaded.statements
    if not loaded.whole:
        loaded.sources.raise_faults()
    program = Program(loaded.sources, [Context("", 0)])
    names = Names(program)
    declare(statements, names, host)

    rules = RuleChecker(names)
    for statement in statements:
        if type(statement) is syntax.Attribute:
            rules.definitions(statement)
    goals = []
    for statement in statements:
        if type(statement) is syntax.Rule:
            rules.rule(statement)
        elif type(statement) is syntax.Table:
            TableChecker(statement, rules).check()
        elif type(statement) is syntax.Stop:
            rules.stop(statement)
        elif type(statement) is syntax.Goal:
            goals += [goal for goal in map(names.attribute, statement.names) if goal]
    rules.link_overrides()
    program.goals = list(dict.fromkeys(goals)) or [a for a in program.attributes.values() if a.concluded]

    order_slots(program)
    loaded.sources.raise_faults()
    return program
