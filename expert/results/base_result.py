"""What a knowledge base makes of one case."""

from typing import Any

from expert.engine.evaluation import EvaluatedCase


def evaluated_case(result: Any) -> EvaluatedCase:
    """Returns the evaluated case behind a result. Like `compiled_kb`, it is for the package's own tools."""
    return result.evaluated  # TEMPORARY
