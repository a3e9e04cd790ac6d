"""Reads past cases into a `Dataset`: `sources` opens them, and `datasets` types and chooses the columns."""
