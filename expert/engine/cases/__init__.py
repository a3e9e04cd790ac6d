"""Reads a case: its answers, its instances and its facts.

Start with `answers` (a raw value to an answer), `keys` (what an answer is for) and `instances` (the case as a
tree). `changes` updates a case, and `facts` holds its facts. The other files serve those.
"""
