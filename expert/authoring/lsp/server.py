"""The language server's protocol layer: handles LSP messages, and converts URIs and column numbers."""

import asyncio
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from expert.authoring.formatting import formatted
from expert.authoring.lsp import renaming
from expert.authoring.lsp.completion import completions
from expert.authoring.lsp.diagnostics import EditorDiagnostic, diagnostics_in
from expert.authoring.lsp.index import WORD, Symbol, SymbolIndex
from expert.authoring.lsp.project import Project, Span, real_path
from expert.errors import ExpertError, LoadError

_PAUSE = 0.03
"""Seconds to wait for the next key, so that a burst of changes is checked once."""
_HOVER_LINES = 30
_COMPLETION_KINDS = {
    "attribute": types.CompletionItemKind.Variable,
    "value": types.CompletionItemKind.EnumMember,
    "keyword": types.CompletionItemKind.Keyword,
    "context": types.CompletionItemKind.Class,
    "model": types.CompletionItemKind.Module,
    "rule": types.CompletionItemKind.Reference,
    "function": types.CompletionItemKind.Function,
    "predicate": types.CompletionItemKind.Function,
}


@lru_cache(maxsize=16)
def _lines(text: str) -> list[str]:
    return re.split("\r\n?|\n", text)


def _path(uri: str) -> Path:
    return real_path((uri.startswith("file:") and to_fs_path(uri)) or uri)


class Server(LanguageServer):
    """The state of the editor's session, with the diagnostics and indexes that are still valid."""

    def __init__(self) -> None:
        # pygls applies partial changes by Python's idea of a line, which also ends at a form feed.
        super().__init__("expert", "", types.TextDocumentSyncKind.Full)  # `cli/lsp.py` sets the version.
        self.project = Project()
        self.uris: dict[Path, str] = {}
        self._diagnostics: dict[Path, tuple[set[Path], list[EditorDiagnostic]]] = {}
        """For each outermost file, the files that it reads and their diagnostics."""
        self._indexes: dict[Path, SymbolIndex] = {}
        self._marked: set[str] = set()
        self._timer: asyncio.TimerHandle | None = None
        self.is_shut_down = False
        self.exit_status = 0

    def uri(self, path: Path) -> str:
        return self.uris.get(path) or path.as_uri()

    def range(self, span: Span) -> types.Range:
        lines, units = _lines(self.project.text(span.path)), self.workspace.position_codec.client_num_units
        line = lines[span.line] if span.line < len(lines) else ""
        mark = span.line == 0 and line.startswith("\ufeff")
        start, end = (
            types.Position(span.line, units(line[: each + mark])) for each in (span.start, span.end)
        )
        return types.Range(start, end)

    def cursor(self, uri: str, position: types.Position) -> Span:
        lines, units = _lines(self.project.text(_path(uri))), self.workspace.position_codec.client_num_units
        number = min(position.line, len(lines) - 1)
        column, left = 0, position.character
        while left > 0 and column < len(lines[number]):
            column, left = column + 1, left - units(lines[number][column])
        column -= column > 0 and number == 0 and lines[0].startswith("\ufeff")
        return Span(_path(uri), number, column, column)

    def index(self, path: Path) -> SymbolIndex:
        if (root := self.project.roots(path)[0]) not in self._indexes:
            self._indexes[root] = SymbolIndex(self.project.bundle(root))
        return self._indexes[root]

    def symbol(self, uri: str, position: types.Position) -> tuple[SymbolIndex, Span, Symbol] | None:
        cursor = self.cursor(uri, position)
        index = self.index(cursor.path)
        return (index, span, index.symbols[span]) if (span := index.at(cursor)) else None

    def scan(self) -> None:
        """Looks for knowledge bases again, and forgets all that was read from disk."""
        uris = [*self.workspace.folders] or filter(None, [self.workspace.root_uri])
        self.project.scan(map(_path, uris))
        self._diagnostics.clear()
        self._indexes.clear()

    def changed(self, path: Path) -> None:
        self._diagnostics = {root: each for root, each in self._diagnostics.items() if path not in each[0]}
        self._indexes.clear()
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_PAUSE, self._publish)

    def _publish(self) -> None:
        """Checks each open knowledge base that has changed, and sends the diagnostics of every file."""
        if self.is_shut_down:
            return
        found = {uri: dict[EditorDiagnostic, None]() for uri in [*self.uris.values(), *self._marked]}
        for root in sorted({root for path in self.uris for root in self.project.roots(path)}):
            if root not in self._diagnostics:
                bundle = self.project.bundle(root)
                findings = diagnostics_in(bundle)
                self._diagnostics[root] = {root, *(path for path, _ in bundle.files.values())}, findings
            for finding in self._diagnostics[root][1]:
                found.setdefault(self.uri(real_path(finding.diagnostic.file)), {})[finding] = None
        self._marked = {uri for uri, findings in found.items() if findings}
        for uri, each in found.items():
            path = _path(uri)
            shown = [self._diagnostic(path, finding) for finding in each]
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, shown))

    def _diagnostic(self, path: Path, finding: EditorDiagnostic) -> types.Diagnostic:
        diagnostic = finding.diagnostic
        word = WORD.match(diagnostic.excerpt, diagnostic.column - 1)
        end = word.end() if word else diagnostic.column
        return types.Diagnostic(
            self.range(Span(path, diagnostic.line - 1, diagnostic.column - 1, end)),
            f"{diagnostic.message}\n{diagnostic.suggestion}".strip(),
            types.DiagnosticSeverity.Warning if finding.warning else types.DiagnosticSeverity.Error,
            code=finding.warning,
            source="expert",
        )


server = Server()


@server.feature(types.SHUTDOWN)
def shut_down(_: None) -> None:
    server.is_shut_down = True


@server.feature(types.EXIT)
def exiting(_: None) -> None:
    """Sets the exit status, which the protocol says is 1 if no `shutdown` came first."""
    server.exit_status = 0 if server.is_shut_down else 1


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(params: types.DidOpenTextDocumentParams) -> None:
    path = _path(params.text_document.uri)
    server.uris[path], server.project.buffers[path] = params.text_document.uri, params.text_document.text
    server.scan()
    server.changed(path)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def edited(params: types.DidChangeTextDocumentParams) -> None:
    path = _path(params.text_document.uri)
    server.project.buffers[path] = server.workspace.get_text_document(params.text_document.uri).source
    server.project.note_includes(path)
    server.changed(path)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(params: types.DidSaveTextDocumentParams) -> None:
    server.scan()
    server.changed(_path(params.text_document.uri))


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    path = _path(params.text_document.uri)
    server.uris.pop(path, None)
    server.project.buffers.pop(path, None)
    server.scan()
    server.changed(path)


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", "{"]))
def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
    cursor = server.cursor(params.text_document.uri, params.position)
    lines = _lines(server.project.text(cursor.path).removeprefix("\ufeff"))
    choices = completions(server.index(cursor.path), lines, cursor.line, cursor.start)
    return [
        types.CompletionItem(text, kind=_COMPLETION_KINDS[category], detail=category)
        for text, category in choices.items()
    ]


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    if not (found := server.symbol(params.text_document.uri, params.position)):
        return None
    index, span, symbol = found
    if not (declaration := index.declaration(symbol)):
        return None
    lines = index.sources.between(declaration[1].at, declaration[1].end).split("\n")
    text = "\n".join([*lines[:_HOVER_LINES], "…"] if len(lines) > _HOVER_LINES else lines)
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", text))]))  # The author's text stays text.
    shown = types.MarkupContent(types.MarkupKind.Markdown, f"{fence}kb\n{text}\n{fence}")
    return types.Hover(shown, server.range(span))


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(params: types.DefinitionParams) -> types.Location | None:
    found = server.symbol(params.text_document.uri, params.position)
    if not found or not (declaration := found[0].declaration(found[2])):
        return None
    return types.Location(server.uri(declaration[0].path), server.range(declaration[0]))


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
def references(params: types.ReferenceParams) -> list[types.Location]:
    if not (found := server.symbol(params.text_document.uri, params.position)):
        return []
    _, span, symbol = found
    spans, indexes = renaming.uses(server.project, span.path, symbol)
    declared = {each.declarations[symbol][0] for each in indexes.values() if symbol in each.declarations}
    shown = [each for each in spans if params.context.include_declaration or each not in declared]
    return [types.Location(server.uri(each.path), server.range(each)) for each in shown]


@server.feature(types.TEXT_DOCUMENT_RENAME)
def rename(params: types.RenameParams) -> types.WorkspaceEdit:
    server.scan()
    try:
        if not (found := server.symbol(params.text_document.uri, params.position)):
            raise ExpertError("there is no declared name here")
        spans = renaming.rename(server.project, found[1].path, found[2], params.new_name)
    except ExpertError as error:
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None
    changes = defaultdict(list)
    for span in spans:
        changes[server.uri(span.path)].append(types.TextEdit(server.range(span), params.new_name))
    return types.WorkspaceEdit(dict(changes))


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def format_document(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    text = server.project.text(_path(params.text_document.uri))
    try:
        tidy = formatted(text)
    except LoadError:  # The diagnostics say why.
        return []
    lines = _lines(text)
    end = types.Position(len(lines) - 1, server.workspace.position_codec.client_num_units(lines[-1]))
    return [] if tidy == text else [types.TextEdit(types.Range(types.Position(0, 0), end), tidy)]
