"""What every learner returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Draft:
    """A learned knowledge base, before its title and `until` are added."""

    text: str
    """The statements of a knowledge base, with its attributes and its goal but no title."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how it was learned. They also head the file, as comments."""
    model: str | None = None
    """The model whose interview can end early. It is the last statement, so `until` can be appended."""
