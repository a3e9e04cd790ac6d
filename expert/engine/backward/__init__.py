"""Backward chaining: chooses the next question.

`bounds` finds which nodes an answer could still change, `subgoals` expands one such node into its arguments,
and `next_question` searches from the goals down to an input. `predicates` and `models` expand the nodes of
those steps. `goal_stack` records the path, for `why`.
"""
