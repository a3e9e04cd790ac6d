"""Reads and writes table files of every format, and knows nothing of rules."""
