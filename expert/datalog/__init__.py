"""A Datalog engine with certainties, whose views follow changes. It knows nothing of the rule language.

Read `clauses` (the input) and `database` (the entry point) first. A query is rewritten by `magic_sets` and
`closure_rewrites`, and becomes one of the `views`. Its tasks come from `maintenance`, and their joins from
`seminaive`. A join goes through `join_order`, `assembler` and `join_plan`. The rows are in `storage`, and the
inner loops in `vm/`. docs/internals/predicates.md has a worked example.
"""
