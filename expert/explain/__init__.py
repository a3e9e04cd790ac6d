"""Explanations, rebuilt on demand from an evaluated state."""
