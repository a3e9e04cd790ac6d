"""The inner loops of the Datalog engine, as kernels that run in Python or compiled by numba.

Each structure is a flat block of `memory`, whose fields are named offsets. Read `storage_kernel` (rows and
indexes), `join_kernel` (one join) and `script_kernel` (which joins to run). `sum_kernel` adds exactly.
A `+ 0` widens a 32-bit cell, so that numba gives the variable one type.
"""
