"""Real processes on loopback: the gate, and a payments API for its starter project."""

import contextlib
import json
import os
import subprocess
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("KEYTURN_BIN", ROOT / "target/debug/keyturn")).resolve()
# The caller's own gate, database, collector or proxy must not be reached.
ENV = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("KEYTURN_", "OTEL_")) and not name.lower().endswith("_proxy")
}
PATIENCE = 150


def run(*command, cwd=None, env=ENV):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def edited(text, changes):
    for old, new in changes.items():
        assert old in text, f"{old} is no longer there"
        text = text.replace(old, new)
    return text


@contextlib.contextmanager
def running(*command, env=ENV, **options):
    with subprocess.Popen(command, env=env, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()


def await_line(stream, words):
    """The first line that has these words. Fails if the process ends without one."""
    lines = []
    for line in stream:
        if words in line:
            return line
        lines.append(line)
    raise AssertionError(f"It ended without saying {words!r}:\n{''.join(lines)}")


class Payments(BaseHTTPRequestHandler):
    """Every order has 1,000 left. A refund on the order `refused` is refused, and one on `lost` is never answered."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        order = json.loads(body)["order_id"]
        if order == "refused":
            self.answer(422)
        elif order != "lost":
            self.server.refunds[f"/refunds/{self.headers['Idempotency-Key']}"] = body
            self.answer(201, body)

    def do_GET(self):
        found = b'{"refundable": 1000}' if self.path.startswith("/orders/") else self.server.refunds.get(self.path)
        self.answer(200, found) if found else self.answer(404)

    def answer(self, status, body=b"{}"):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def payments():
    with ThreadingHTTPServer(("127.0.0.1", 0), Payments) as server:
        server.refunds = {}
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@dataclass
class Client:
    url: str
    token: str = ""
    authority: str | bool = True

    def request(self, method, path, headers=None, **options):
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with requests.Session() as session:
            session.trust_env, session.verify = False, self.authority
            return session.request(
                method, self.url + path, headers=bearer | (headers or {}), timeout=PATIENCE, **options
            )

    def propose(self, tool="refund", **arguments):
        answer = self.request(
            "POST", "/v1/actions", {"Idempotency-Key": uuid.uuid4().hex}, json={"tool": tool, "arguments": arguments}
        )
        assert answer.status_code == 201, answer.text
        return answer.json()


@dataclass
class Gate:
    folder: Path
    address: str

    def command(self, *arguments):
        return run(BINARY, *arguments, cwd=self.folder)

    def client(self, name):
        return Client(f"http://{self.address}", self.command("token", "create", name))


@contextlib.contextmanager
def starter_gate(folder, settings="", refund="", tables=""):
    """Serves what `keyturn init` writes, with more top-level settings, keys of its refund tool, and tables."""
    run(BINARY, "init", folder)
    config = folder / "keyturn.toml"
    with payments() as tool, (folder / "gate.log").open("w") as log:
        changes = {"127.0.0.1:8470": "127.0.0.1:0", "127.0.0.1:9000": tool, 'grant = ["refund"]': 'grant = ["*"]'}
        changes["[tools.refund]"] = f"[tools.refund]\n{refund}"
        config.write_text(f"{settings}\n{edited(config.read_text(), changes)}\n{tables}")
        with running(BINARY, "serve", cwd=folder, stdout=subprocess.PIPE, stderr=log) as process:
            greeting = process.stdout.readline()
            assert "listening on" in greeting, (folder / "gate.log").read_text()
            yield Gate(folder, greeting.split()[4].removesuffix("."))
