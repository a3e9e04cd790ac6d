"""Real rule bases, beside the engines that they come from and beside code written by hand."""
