"""`expert serve`, as a real process on loopback."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from queue import Queue
from threading import Thread

import httpx2
import pytest

import expert

pytestmark = pytest.mark.slow


@contextmanager
def serving(*arguments):
    """Gives a client, and a function that waits for some words in what the server prints."""
    command = [sys.executable, "-m", "expert", "serve", *map(str, arguments), "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        lines = Queue()
        reader = Thread(target=lambda: [lines.put(line) for line in process.stderr])
        reader.start()

        def wait_for(words):
            while words not in lines.get(timeout=30):
                pass

        try:
            url = json.loads(process.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            wait_for(url.removeprefix("http://"))
            with httpx2.Client(base_url=url, trust_env=False, timeout=30) as client:
                yield client, wait_for
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(30)
            reader.join()
        assert list(lines.queue) == [] and process.stdout.read() == ""


def test_workers_serve_quietly_and_only_to_known_names():
    with serving("car", "--workers", 2, "--allow-host", "rules.test", "--max-body", 100) as (client, _):
        assert (
            client.post("/run", json={"gauge": "low"}).json()
            == expert.load("car").run({"gauge": "low"}).to_dict()
        )
        assert client.post("/run", json={"gauge": "secret"}).status_code == 422
        assert client.post("/run", content=iter([b" " * 60] * 3)).status_code == 413
        assert client.get("/health", headers={"host": "rules.test"}).status_code == 200
        assert client.get("/health", headers={"host": "other.test"}).status_code == 403


def test_workers_get_the_options_and_drop_a_batch_whose_client_has_left(tmp_path):
    kb, host, log = tmp_path / "slow.kb", tmp_path / "host.py", tmp_path / "calls"
    kb.write_text("function wait(x: number): number\nattribute x: number\nattribute y: number = wait(x)\n")
    host.write_text(
        f"import time\ndef wait(x):\n    print(x, file=open({str(log)!r}, 'a'))\n    time.sleep(x)\n    return x\n"
        "functions = {'wait': wait}\n"
    )
    with serving(kb, "--python", host, "--workers", 2, "--any-goal", "--time-limit", 1) as (client, _):
        assert client.post("/run?goal=x", json={"x": 0}).json()["conclusions"] == {
            "x": [{"value": 0, "cf": 1}]
        }
        assert client.post("/run", json={"x": 1.1}).status_code == 503
        with client.stream("POST", "/batch", json=[{"x": 0.05}] * 1000) as reply:
            next(reply.iter_bytes())
        time.sleep(1)
        calls = log.read_text()
        time.sleep(0.5)
        assert log.read_text() == calls


def test_endless_headers_are_cut_off_and_long_bodies_are_not():
    with serving("car") as (client, _):
        for _ in range(3):
            assert client.post("/run", content=b"{}" + b" " * 1_000_000).status_code == 200
        with socket.create_connection(("127.0.0.1", client.base_url.port), 10) as connection:
            connection.sendall(b"GET /health HTTP/1.1\r\nCookie: ".ljust(64_001, b"a"))
            assert connection.makefile("rb").read().endswith(b"at most 64,000 bytes.")


def test_reload_follows_includes_and_data_and_outlasts_a_broken_edit(tmp_path):
    main, part, data = tmp_path / "main.kb", tmp_path / "part.kb", tmp_path / "likes.csv"
    main.write_text('include "part.kb"\ngoal likes(?who)\n')
    part.write_text("predicate likes(who: text)\nfact likes(ann)\n")
    with serving(main, "--reload") as (client, wait_for):

        def liked():
            return [row["who"] for row in client.post("/run", json={}).json()["conclusions"]["likes(?who)"]]

        assert liked() == ["ann"]
        assert client.get("/health", headers={"host": "other.test"}).status_code == 403
        part.write_text('predicate likes(who: text)\nfacts likes from "likes.csv"\n')
        wait_for("part.kb:2:")
        wait_for("Still serving")
        assert liked() == ["ann"]
        for name in ("bob", "cy"):
            data.write_text(f"who\n{name}\n")
            wait_for("Reloaded")
            assert liked() == [name]


def test_a_port_in_use_and_bad_options(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for options, words in [
            (["--port", port], f"port {port} is in use"),
            (["--port", 70000], "0 to 65535"),
            (["--workers", 0], "at least 1"),
            (["--time-limit", 0], "above 0"),
        ]:
            done = command("serve", "car", *options)
            assert done.status == 2 and words in done.err
