"""Forward chaining: runs a plan on arrays, and reads the conclusions out of them.

`inputs` fills the input rows, for `case_reader` and `session_case`. `executor` runs the `steps`, at first
with numpy in a `workspace`, and later from a `tape`. The outcome is a `state`, which `readout` and `ranking`
turn into findings.
"""
