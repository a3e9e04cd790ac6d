"""A slow, obvious reading of predicates, and random programs to compare it with the engine and clingo on.

It shares no code with the package.
"""
