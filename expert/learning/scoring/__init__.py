"""Scores a knowledge base on labelled cases. Read `evaluation`, then `cross_validation` and `stopping`."""
