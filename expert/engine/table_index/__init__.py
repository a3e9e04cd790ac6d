"""A fast path for decision tables: cases that hit the same rows share one evaluation. Start with `index`."""
