"""Lowers predicates and rules with variables to relations."""
