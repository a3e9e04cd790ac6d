"""Lowers predicates and rules with variables to the relations and clauses of `expert.datalog`.

`relations` is the entry point, and `registry` the state that the parts share. From the top down,
`predicates`, `rules` and `aggregates` make clauses, `literals` makes their bodies, and `bindings` their
arithmetic. `partial_relations` deals with unknown values, and `query_terms` has the premises that the engine
asks about.
"""
