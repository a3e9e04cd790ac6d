"""The type `date`, which is stored as the day's ordinal."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from expert.values.base import CellNotation, Domain, Encode, OrderedType, show_value
from expert.values.raw import day_if_midnight


class Date(OrderedType):
    name, python_type, example = "date", date, "2026-03-01"
    is_discrete, limits = True, (1, date.max.toordinal())
    is_quoted = False

    def normalize(self, domain: Domain, cell: Any, notation: CellNotation) -> Any:
        is_written = isinstance(cell, str) or (type(cell) in (int, float) and abs(cell) < 1e15)
        return (is_written and notation.date(show_value(cell))) or cell

    def parse(self, domain: Domain, raw: Any) -> date:
        if isinstance(raw := day_if_midnight(raw), datetime):
            raise domain.refusal(str(raw), "It cannot have a time of day.")
        if isinstance(raw, date):
            return raw
        raise domain.refusal(raw)

    def quick_answer(self, domain: Domain, raw: Any) -> Any:
        if type(raw) is str and len(raw) == 10 and raw[4] == raw[7] == "-":
            try:
                raw = date.fromisoformat(raw)
            except ValueError:
                return None
        return {raw: 1.0} if type(raw) is date and not domain.missing_markers else None

    def encode_column(self, domain: Domain, cells: Sequence[Any], encode: Encode) -> Any:
        return [
            cell.toordinal() if type(cell) is date and not domain.missing_markers else math.nan
            for cell in cells
        ]

    def encode(self, value: date) -> float:
        return float(value.toordinal())

    def decode(self, number: float) -> date:
        return date.fromordinal(int(number))

    def decode_column(self, numbers: Any) -> list[date]:
        return list(map(date.fromordinal, numbers.astype(int).tolist()))

    def show(self, value: date) -> str:
        return value.isoformat()

    def json_schema(self, domain: Domain) -> dict[str, Any]:
        return {"type": "string", "format": "date"}

    def arrow_type(self, pyarrow: Any) -> Any:
        return pyarrow.date32()


DATE = Date()
