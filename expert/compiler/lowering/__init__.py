"""Turns a `Program` into a graph of operators, and that into a plan of array steps.

Read `graph` and `node_map`. Then `slots` drives the lowering, through `rules`, `terms` and `evidence`, and
`plan` lays out the result. `clauses/` lowers rules with variables to Datalog.
"""
