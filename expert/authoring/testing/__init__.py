"""`expert test`: runs the tests inside a knowledge base. Read `running` first."""

from expert.authoring.testing.running import Failure, Outcome, Report, Unfired, run_tests

__all__ = ["Failure", "Outcome", "Report", "Unfired", "run_tests"]
