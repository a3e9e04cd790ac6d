"""The typed representation of a knowledge base.

`declarations` has what is declared, `terms` the premises and expressions, and `unparse` writes both as text.
"""
