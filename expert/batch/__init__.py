"""Runs a knowledge base over a batch of cases, one to a row.

Start with `runner`. It takes columns from any library through `adapters/`, lays them out for the evaluator
with `read/`, and makes the added columns with `write/`. Above it, `files/` runs one file into another,
`cluster/` runs many, and `frames/` runs data frames. docs/internals/batches.md follows a batch through them.
"""
