"""Turns a syntax tree into a checked program, and that into a plan of array steps.

- `program/` has the typed representation, which every later layer reads.
- `analysis/` builds it. `checker.STAGES` lists the stages in order.
- `lowering/` turns it into a graph and a plan. `slots.STAGES` lists those stages.
"""
