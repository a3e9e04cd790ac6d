"""Reads and writes files of rows, and knows nothing of rules.

`cells/` has what applies to every format: headings, and how numbers and dates are written. `formats/` has a
reader and a writer for each format.
"""
