"""Turns the columns of a batch into the evaluator's inputs.

`headings` matches columns to keys, and `cells` and `inputs` read their answers. `columnar_cases` lays those
out a column at a time, or `row_cases` a row at a time. `distinct_rows` skips equal rows.
"""
