"""Converts columns of numpy, Arrow, pandas and polars to the engine's (`any_column`), and back to Arrow."""
