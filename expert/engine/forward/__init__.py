"""Forward chaining: runs a plan on arrays, and reads the conclusions out of them.

`inputs` fills the input rows, `executor` runs the steps in a `workspace`, and the outcome is a `state`.
`readout` and `ranking` turn that into findings. `tape` is a fast path for single cases.
"""
