"""Reads and writes CSV, JSON Lines, Parquet and workbooks.

`opening` gives the `reader.SheetReader` for a file, `whole_sheet` reads all of one into memory, and `writing`
writes one. The other modules each serve one format, or convert columns.
"""
