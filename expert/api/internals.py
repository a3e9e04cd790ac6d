"""What the package's own front ends may do with the public classes, beyond what the manual offers."""

from dataclasses import replace
from pathlib import Path

from expert.api.knowledge_base import KnowledgeBase, build_kb
from expert.api.session import Session
from expert.engine.cases.instances import Entries
from expert.engine.compiled import compiled_kb
from expert.language.loader import Bundle


def with_file(kb: KnowledgeBase, path: Path, text: str) -> KnowledgeBase:
    """Loads what the file would be if it held this text, with the same functions, kinds and limits."""
    spec = compiled_kb(kb).spec
    bundle = Bundle(str(path), text, path.parent, path.resolve(), root=spec.bundle.root)
    return build_kb(replace(spec, bundle=bundle, alterations=()))


def session_entries(session: Session) -> Entries:
    """Returns the session's answers as they have been read, which `restore_entries` takes back."""
    return session._answers.copy()


def restore_entries(session: Session, entries: Entries) -> None:
    """Puts the session's answers back to earlier ones, and leaves its facts as they are."""
    session._start_over(entries.copy(), session._facts)
