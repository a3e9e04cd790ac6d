"""`expert prove`: validity, satisfiability and equivalence in classical logic.

Read `verdicts` first. `reading` gives `formulas`, and `propositional` or `first_order` looks for a model.
"""

from expert.authoring.proving.formulas import Model
from expert.authoring.proving.verdicts import TruthTable, Verdict, equivalent, prove, satisfiable

__all__ = ["Model", "TruthTable", "Verdict", "equivalent", "prove", "satisfiable"]
