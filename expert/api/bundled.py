"""The knowledge bases that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it beside the package.
_FOLDER = next(
    filter(Path.is_dir, [_PACKAGE / "knowledge_bases", _PACKAGE.parent / "knowledge_bases"]), _PACKAGE
)


def examples() -> dict[str, Path]:
    """Returns the path of each bundled knowledge base, by name.

    >>> examples()["car"].name
    'car.kb'
    """
    return {path.stem: path for path in sorted(_FOLDER.glob("*.kb"))}
