"""Finds the errors and warnings of a knowledge base, as `expert check` would."""

from collections.abc import Callable
from dataclasses import dataclass

from expert.api.knowledge_base import build_kb
from expert.authoring.checks import warnings_in
from expert.authoring.lsp.project import names_after
from expert.engine.compiled import BuildSpec
from expert.errors import Diagnostic, LoadError
from expert.language.loader import Bundle

_UNKNOWN_KIND = "there is no kind of model"


@dataclass(frozen=True)
class EditorDiagnostic:
    diagnostic: Diagnostic
    warning: str | None = None
    """The name of the warning, or None for an error."""


def stub_functions(bundle: Bundle) -> dict[str, Callable[..., None]]:
    """Returns a stub for each host function in the texts read so far, since an editor has no host."""
    texts = [bundle.text, *(text for _, text in bundle.files.values())]
    return {name: lambda *_: None for text in texts for name in names_after("function", "NAME", text)}


def diagnostics_in(bundle: Bundle) -> list[EditorDiagnostic]:
    functions = stub_functions(bundle)
    try:
        kb = build_kb(BuildSpec(bundle, functions))
    except LoadError as error:
        if len(stub_functions(bundle)) > len(functions):  # An included file declares more.
            return diagnostics_in(bundle)
        return [_from_error(each) for each in error.diagnostics]
    return [EditorDiagnostic(each.diagnostic, each.name) for each in warnings_in(kb)]


def _from_error(diagnostic: Diagnostic) -> EditorDiagnostic:
    if not diagnostic.message.startswith(_UNKNOWN_KIND) or diagnostic.suggestion.startswith("Did you mean"):
        return EditorDiagnostic(diagnostic)
    hint = "The host may supply it. Install it beside the server to have the rules checked."
    place = diagnostic.file, diagnostic.line, diagnostic.column
    return EditorDiagnostic(Diagnostic(*place, diagnostic.message, "", hint), "unknown-kind")
