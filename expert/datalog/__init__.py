"""Keeps relations up to date with the clauses that define them. It knows nothing of the language."""
