"""Makes the columns that a batch gains. `collector` gathers them from the `*_column(s)` into `results`."""
