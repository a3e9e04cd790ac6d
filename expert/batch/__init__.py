"""Runs a knowledge base over many cases, one to a row."""
