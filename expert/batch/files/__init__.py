"""Runs one file of cases into another: `case_file` finds its headings, and `running` runs its blocks."""
