"""The type `series`: a sequence of steps, each of which is a number or one of some listed values."""

from typing import Any

from expert.values.base import CellNotation, Domain, ValueType
from expert.values.choice import ONE_OF
from expert.values.number import NUMBER


class SeriesType(ValueType):
    name = "series"

    def step_type(self, domain: Domain) -> ValueType:
        return ONE_OF if domain.values else NUMBER

    def normalize(self, domain: Domain, cell: Any, notation: CellNotation) -> Any:
        if not isinstance(cell, str):
            return cell
        return notation.label(cell, domain.values, False) if domain.values else notation.series(cell)

    def parse(self, domain: Domain, raw: Any) -> Any:
        """Parses one step of the series."""
        return self.step_type(domain).parse(domain, raw)

    def json_schema(self, domain: Domain) -> dict[str, Any]:
        return self.step_type(domain).json_schema(domain)

    def allowed(self, domain: Domain) -> str:
        return f"a list in which each is {self.step_type(domain).allowed(domain)}"


SERIES = SeriesType()
