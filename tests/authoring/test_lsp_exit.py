"""How the language server ends."""

import json
import subprocess
import sys

import pytest

START = [
    {"id": 1, "method": "initialize", "params": {"processId": None, "rootUri": None, "capabilities": {}}},
    {"method": "initialized", "params": {}},
    {
        "method": "textDocument/didOpen",
        "params": {"textDocument": {"uri": "untitled:a", "languageId": "kb", "version": 1, "text": "if"}},
    },
]
SHUTDOWN, EXIT = {"id": 2, "method": "shutdown"}, {"method": "exit"}


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [([SHUTDOWN, EXIT], 0), ([EXIT], 1), ([], 0)])
def test_it_ends_quietly_with_the_status_of_the_protocol(ending, status):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "expert", "lsp"], **pipes) as server:
        for message in START + ending:
            body = json.dumps({"jsonrpc": "2.0", **message}).encode()
            server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        server.stdin.flush()
        if not ending:  # After `exit` an editor may keep the pipe open.
            server.stdin.close()
        try:
            assert server.wait(60) == status
        finally:
            server.kill()
        assert server.stderr.read() == b""
        assert (b'"id": 2' in server.stdout.read()) == (SHUTDOWN in ending)
