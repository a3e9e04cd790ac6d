"""Explanations, rebuilt on demand from an evaluated state. Nothing is recorded while rules run.

`explanation` is the tree that they all give, and `scope` looks up what a rule's terms came to. `explainer` is
the entry to `how` and `why_not`, whose `_facts` and `_models` files cover predicates and models, and call
back through `recursion`. `why` and `what_if` stand alone. `proofs` picks the shortest of several proofs, and
`sections` keeps a tree shallow.
"""
