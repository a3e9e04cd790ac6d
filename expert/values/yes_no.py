"""The type `yes/no`, which is stored as 1 or -1, and all the words for yes and no."""

import re
from numbers import Number
from typing import Any

from expert.values.base import CellNotation, Domain, ValueType

TRUTH_LITERALS = {"yes": True, "true": True, "no": False, "false": False}
"""The words for yes and no in a knowledge base."""
# A spreadsheet writes TRUE and FALSE in its user's language.
TRUTH_WORDS = dict.fromkeys("yes y true t wahr vrai verdadero verdadeiro vero waar".split(), True)
TRUTH_WORDS |= dict.fromkeys("no n false f falsch faux falso onwaar".split(), False)
TRUTHS = TRUTH_WORDS | {"1": True, "0": False, "1.0": True, "0.0": False}
"""Every spelling of yes and no that an answer or a cell may have."""
YES_NO_PAIRS = (("yes", "no"), ("true", "false"), ("present", "absent"))
"""The pairs of states that make a model's variable yes/no."""
TRUTHS_OF_STATES = TRUTHS | {state: state == pair[0] for pair in YES_NO_PAIRS for state in pair}


class YesNo(ValueType):
    name, python_type = "yes/no", bool

    def normalize(self, domain: Domain, cell: Any, notation: CellNotation) -> Any:
        return notation.label(cell, (), True) if isinstance(cell, str) and not cell.isalpha() else cell

    def parse(self, domain: Domain, raw: Any) -> bool:
        if isinstance(raw, str):
            if (truth := TRUTHS.get(raw.lower(), domain.truth_words.get(raw.lower()))) is not None:
                return truth
        elif isinstance(raw, (int, Number)) and raw in (0, 1):
            return bool(raw)
        is_figure = (
            re.fullmatch(r"[^\d]*+[\d.]++%?", raw) if isinstance(raw, str) else isinstance(raw, Number)
        )
        raise domain.refusal(raw, "A certainty goes with its value, like `yes 0.7`." if is_figure else "")

    def encode(self, value: bool) -> float:
        return 1.0 if value else -1.0

    def decode(self, number: float) -> bool:
        return number > 0

    def show(self, value: bool) -> str:
        return "yes" if value else "no"

    def json_schema(self, domain: Domain) -> dict[str, Any]:
        return {"type": "boolean"}

    def arrow_type(self, pyarrow: Any) -> Any:
        return pyarrow.bool_()

    def allowed(self, domain: Domain) -> str:
        return "yes or no"


YES_NO = YesNo()
