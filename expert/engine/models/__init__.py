"""The steps of the plan that call `expert.beliefs`.

`evidence` reads a model's attributes, `posterior` holds the belief and answers queries, and `inference` runs
the step. `value_of_information` weighs questions against their cost, and `estimates` reads goals.
"""
