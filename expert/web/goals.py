"""Restricts a request to the knowledge base's declared goals, so that it cannot list other facts."""

from collections.abc import Iterable

from expert.compiler.program.declarations import Goal, Program, Query
from expert.compiler.program.terms import Atom
from expert.compiler.program.unparse import unparse_goal
from expert.errors import AnswerError
from expert.util.text import closest, fold, listing, suggesting


def declared_goals(program: Program, names: Iterable[str]) -> list[str]:
    """Returns the declared goal that each name stands for, with its `order by` and `top`.

    Any other name is refused with the same message, so as not to reveal whether the name exists.
    """
    declared = {_folded(each): unparse_goal(goal) for goal in program.goals for each in _spellings(goal)}
    declared |= {unparse_goal(goal): unparse_goal(goal) for goal in program.goals}
    found = []
    for name in names:
        if not (text := declared.get(name) or declared.get(_folded(name))):
            offered = [goal.name for goal in program.goals]
            goals = f"The goals are {listing(offered, 'and')}." if offered else "There are none."
            hint = suggesting(closest(name[:200], offered), goals)
            raise AnswerError(
                name[:200], f"this is not a declared goal. {hint} To serve others, see the --any-goal option."
            )
        found.append(text)
    return found


def _spellings(goal: Goal) -> list[str]:
    """Returns the names for a goal. A predicate's name is enough if each of its arguments is a variable."""
    if not isinstance(goal, Query):
        return [goal.name]
    if isinstance(atom := goal.premise, Atom) and len(goal.variables) == len(atom.arguments):
        return [goal.name, goal.text, atom.predicate.name]
    return [goal.name, goal.text]


def _folded(name: str) -> str:
    return fold("".join(name.split()))
