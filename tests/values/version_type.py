"""The type `version`, such as 1.10.0, which is stored as 1,010,000."""

import re
from dataclasses import dataclass
from typing import Any

from expert.values.base import Domain, OrderedType


@dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int
    patch: int


class VersionType(OrderedType):
    name, python_type, example = "version", Version, "1.10.0"
    is_discrete, limits = True, (0, 999_999_999)

    def parse(self, domain: Domain, raw: Any) -> Version:
        text = self.show(raw) if isinstance(raw, Version) else raw
        if not isinstance(text, str) or not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){2}", text):
            raise domain.refusal(text)
        return Version(*map(int, text.split(".")))

    def encode(self, value: Version) -> float:
        return value.major * 1e6 + value.minor * 1e3 + value.patch

    def decode(self, number: float) -> Version:
        return Version(int(number // 1e6), int(number // 1e3 % 1e3), int(number % 1e3))

    def show(self, value: Version) -> str:
        return f"{value.major}.{value.minor}.{value.patch}"


VERSION = VersionType()
