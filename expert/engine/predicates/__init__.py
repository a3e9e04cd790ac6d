"""Joins the plan to `expert.datalog`: the steps that evaluate terms and rules with variables.

Read `query_engine` first, with `parameters`, which feeds it the attributes. `steps` and `step_outputs` run it
within the plan. `query_rows` lists the rows of a query, and `firings` finds the rules behind a fact.
"""
