"""Reads past cases for training: `dataset` finds the cells, and `column_parser` makes typed `columns`."""
