"""Lays out results, questions and explanations for the front ends.

`sections` turns a result into headed rows. `results` and `questions` make styled lines, which `terminal`
writes, and `notebook` makes HTML.
"""
