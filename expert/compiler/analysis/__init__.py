"""Resolves names, checks types and orders the rules: from statements to a `Program`.

Start with `checker`, which lists the stages. `names` and `expressions` serve them all. `stratify` finds the
order of evaluation, and `safety` checks that every variable is bound.
"""
