"""Explanations, rebuilt on demand from an evaluated state. Nothing is recorded while rules run.

`explanation` defines the resulting tree, and `scope` looks up the values of a rule's terms. `explainer` is
the entry to `how` and `why_not`, whose `_facts` and `_models` files cover predicates and models, and call
back through `recursion`. `why` and `what_if` stand alone. `proofs` picks the shortest of several proofs, and
`sections` keeps a tree shallow.
"""
