"""Real processes for the tests: a gate, anything else that prints lines, and a proxy that can misbehave."""

import os
import queue
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import httpx

from payments import Handler, Server

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"
KEYTURN = Path(os.environ.get("KEYTURN_BIN", ROOT / "target/debug/keyturn")).resolve()
# Seconds after which a signal that has not come fails the test.
PATIENCE = 60
# Each worker has its own, below those that the system hands out, so that none is taken before its server starts.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = iter(range(20000 + 500 * WORKER, 20500 + 500 * WORKER))


def free_port():
    for port in PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("No port is free")


def in_background(function, *args, **kwargs):
    """A daemon thread, so that a failed test does not wait for it."""
    future = Future()

    def run():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Process:
    def __init__(self, *argv, env=(), cwd=None):
        # A gate or database that the developer's shell names must not be reached from here.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("KEYTURN_")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.child = subprocess.Popen(argv, env={**inherited, **dict(env)}, cwd=cwd, text=True, **pipes)
        self.lines = []
        self._unread = queue.Queue()
        self._reader = in_background(self._read)

    def _read(self):
        with self.child.stdout as output:
            for line in output:
                print(line, end="")
                self.lines.append(line.rstrip("\n"))
                self._unread.put(self.lines[-1])
        self._unread.put(None)

    def send(self, line):
        print(line, file=self.child.stdin, flush=True)

    def expect(self, text):
        """Return the next line that holds the text."""
        while (line := self._unread.get(timeout=PATIENCE)) is not None:
            if text in line:
                return line
        raise AssertionError(f"{self.child.args} ended without printing {text!r}")

    def finish(self, status=0):
        self._reader.result(PATIENCE)
        assert self.child.wait(PATIENCE) == status, self.lines
        return self.lines

    def kill(self):
        self.child.kill()
        self.child.wait()
        self.child.stdin.close()


def spawner(cleanup):
    """Starts processes that end with the exit stack."""

    def start(*argv, **options):
        process = Process(*argv, **options)
        cleanup.callback(process.kill)
        return process

    return start


class Gate:
    """A gate on a copy of a config that has an agent, and the operator and approver `ana`."""

    def __init__(self, spawn, folder, source, replace, env=(), agent="support"):
        self._spawn, self._folder, self._env = spawn, folder, dict(env)
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        for file in [*source.glob("*.cedar"), *source.glob("*.json")]:
            (folder / file.name).write_text(file.read_text())
        key = self._command("key", "generate", "--out", "ana.pem")
        config = (source / "keyturn.toml").read_text()
        for old, new in {
            "127.0.0.1:8470": address,
            "[people.ana]": f'[people.ana]\nkeys = ["{key}"]',
            **replace,
        }.items():
            assert old in config
            config = config.replace(old, new)
        (folder / "keyturn.toml").write_text(config)
        if "[mcp." in config:
            self.pin()
        self.token = self._command("token", "create", agent)
        self._ana = self._command("token", "create", "ana")
        self.ana_headers = {"Authorization": f"Bearer {self._ana}"}
        self.agent_env = {"KEYTURN_URL": self.url, "KEYTURN_TOKEN": self.token}
        self.start()

    def _command(self, *argv):
        env = {"PATH": os.environ["PATH"], **self._env}
        done = subprocess.run(
            [KEYTURN, *argv], cwd=self._folder, env=env, stdout=subprocess.PIPE, text=True, check=True
        )
        return done.stdout.strip()

    def start(self):
        self._process = self._spawn(KEYTURN, "serve", env=self._env, cwd=self._folder)
        self._process.expect("is listening")

    def kill(self):
        self._process.kill()

    def stop(self):
        self._process.child.terminate()
        assert self._process.child.wait(PATIENCE) == 0

    def for_agent(self, name):
        """What a client needs of the gate, with another agent's token."""
        token = self._command("token", "create", name)
        return SimpleNamespace(url=self.url, token=token, agent_env={**self.agent_env, "KEYTURN_TOKEN": token})

    def pin(self):
        return self._command("pin")

    def reload(self):
        self._process.child.send_signal(signal.SIGHUP)
        self._process.expect("reloaded")

    def as_ana(self, *argv):
        return self._command(*argv, "--url", self.url, "--token", self._ana)

    def approve(self, action_id):
        self.as_ana("approve", action_id, "--key", "ana.pem")

    def reject(self, action_id, note):
        self.as_ana("reject", action_id, "--key", "ana.pem", "--note", note)

    def read(self, path):
        return httpx.get(self.url + path, headers=self.ana_headers, timeout=PATIENCE).raise_for_status().json()

    def actions(self):
        """Oldest first."""
        return self.read("/v1/actions")["items"][::-1]


def open_gate(spawn, folder, tables, env=()):
    """A gate that allows every call to the tools in these tables."""
    return Gate(spawn, folder, Path(__file__).parent / "open_gate", {"# The test's own tables": tables}, env)


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    at: float


class Proxy(Server):
    """Passes requests on, and hangs up if the upstream does. A fault applies to the next POST that it matches."""

    def __init__(self, upstream):
        super().__init__(_Relay)
        self.upstream = upstream
        self.http = httpx.Client(timeout=PATIENCE, limits=httpx.Limits(max_keepalive_connections=0))
        self.requests = []
        self.changed = threading.Condition()
        self.faults = []
        self.holding = threading.Event()
        self.release = threading.Event()

    def refuse(self, status, headers=(), path=""):
        self.faults.append((path, lambda relay: relay.answer(status, b"<html>not now</html>", headers)))

    def lose_answer(self, path=""):
        self.faults.append((path, lambda relay: relay.forward()))

    def hold_answer(self, path=""):
        """Keep the upstream's answer until `release`, and then hang up."""

        def hold(relay):
            relay.forward()
            self.holding.set()
            self.release.wait(PATIENCE)

        self.faults.append((path, hold))

    def before(self, path, action):
        """Let something happen just before a request gets through."""
        self.faults.append((path, lambda relay: (action(), relay.pass_on())))

    def seen(self, method):
        return [request for request in self.requests if request.method == method]

    def await_reads(self, count):
        with self.changed:
            assert self.changed.wait_for(lambda: len(self.seen("GET")) >= count, PATIENCE)

    def __exit__(self, *_):
        self.release.set()
        super().__exit__()


class _Relay(Handler):
    def relay(self):
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() != "host"}
        self.seen = Request(self.command, self.path, headers, self.body(), time.monotonic())
        with self.server.changed:
            self.server.requests.append(self.seen)
            self.server.changed.notify_all()
            faults = self.server.faults
            due = self.command == "POST" and faults and faults[0][0] in self.path
            act = faults.pop(0)[1] if due else _Relay.pass_on
        try:
            act(self)
        except (httpx.TransportError, ConnectionError):
            self.close_connection = True

    do_GET = do_POST = relay

    def forward(self):
        url = self.server.upstream + self.path
        return self.server.http.request(self.command, url, headers=self.seen.headers, content=self.seen.body)

    def pass_on(self):
        response = self.forward()
        self.answer(response.status_code, response.content)
