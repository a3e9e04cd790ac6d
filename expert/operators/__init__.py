"""The operations that every knowledge base is lowered to, on arrays of cases.

Each operator states three things together: its value, its bounds over the answers not yet given, and which of
its arguments are worth asking about. Read `base`, then `certainty` and `scalars`. Exact numbers are in
`double_double`.
"""
