"""The Python interface: `loading` makes a `knowledge_base`, which gives a `result` or starts a `session`.

These classes show only what the manual describes. The package's own tools get behind them through
`engine.compiled.compiled_kb`.
"""
