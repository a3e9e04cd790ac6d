"""Evaluates a plan on cases, chooses questions and explains."""
