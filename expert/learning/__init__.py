"""Learns knowledge bases from past cases, and scores any knowledge base on such cases.

Start at `learned`. `reading/` gives a `Dataset`. Each kind of model is a module with `learn(dataset,
settings) -> Draft`, which uses `writing`. `scoring/` loads that text again to score it.
"""
