"""A slow, obvious reading of the language, and random knowledge bases to compare it with the engine on.

It shares no code with the package. Premises and expressions are nested tuples.
"""
