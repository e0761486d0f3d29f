"""The shipped site, with only its addresses and paths changed, in front of a gate."""

import base64
import json
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from support import BINARY, ENV, ROOT, Client, await_line, edited, run, running, starter_gate

MAIN = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    include site.conf;
}
"""
MIB = 1 << 20


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    certificate += " -addext basicConstraints=critical,CA:FALSE"
    run("openssl", *certificate.split(), "-keyout", "privkey.pem", "-out", "fullchain.pem", cwd=folder)
    # Bound but not listening, which keeps the port from others and lets nginx have it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        visitor = Client(f"https://localhost:{port}", authority=str(folder / "fullchain.pem"))
        with starter_gate(folder / "gate", f'public_url = "{visitor.url}"') as gate:
            changes = {
                "127.0.0.1:8470": gate.address,
                "listen 443": f"listen 127.0.0.1:{port}",
                "keyturn.example.com": "localhost",
                "/etc/keyturn-tls": str(folder),
            }
            (folder / "site.conf").write_text(edited((ROOT / "deploy/nginx.conf").read_text(), changes))
            (folder / "nginx.conf").write_text(MAIN)
            with running("nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr", stderr=subprocess.PIPE) as nginx:
                await_line(nginx.stderr, "event method")
                yield gate, visitor


@pytest.fixture(scope="module")
def agent(site):
    gate, visitor = site
    return replace(visitor, token=gate.client("support").token)


def test_an_action_runs_and_links_to_the_public_address(agent):
    action = agent.propose(order_id="A-1", amount=5)
    assert action["state"] == "succeeded"
    assert action["url"].startswith(f"{agent.url}/inbox/")
    assert "max-age" in agent.request("GET", "/readyz").headers["Strict-Transport-Security"]


def test_the_doctor_reaches_the_gate_through_it(site):
    gate, visitor = site
    report = run(BINARY, "doctor", "--json", cwd=gate.folder, env=ENV | {"SSL_CERT_FILE": visitor.authority})
    assert {check["name"]: check["status"] for check in json.loads(report)["items"]}["public_url"] == "ok"


@pytest.mark.parametrize(("size", "status"), [(MIB, 201), (MIB + 1, 413)])
def test_the_limit_on_bodies_is_the_gates(agent, size, status):
    body = json.dumps({"tool": "refund", "arguments": {"order_id": "A-2", "amount": 5}}).ljust(size)
    headers = {"Idempotency-Key": f"size-{size}", "Content-Type": "application/json"}
    answer = agent.request("POST", "/v1/actions", headers, data=body)
    assert answer.status_code == status
    assert "code" in answer.json()


def test_mcp_calls_a_tool(agent):
    call = {"name": "refund", "arguments": {"order_id": "A-3", "amount": 5}}
    headers = {"Accept": "application/json, text/event-stream", "Origin": agent.url}
    answer = agent.request(
        "POST", "/mcp", headers, json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    )
    assert answer.status_code == 200, answer.text
    assert not answer.json()["result"].get("isError")
    assert "A-3" in answer.text


def enrol(gate, visitor):
    """What the enrolment page's script does."""
    headers = {"Origin": visitor.url, "Keyturn-Csrf": "none"}
    challenge = visitor.request("POST", "/inbox/challenge", headers, json={}).json()["challenge"]
    statement = {"challenge": challenge, "deployment": "my-gate", "type": "keyturn.sign-in.v1"}
    (gate.folder / "statement").write_text(json.dumps(statement, separators=(",", ":")))
    key = gate.command("key", "generate", "--out", "ana.pem")
    run(
        "openssl", "pkeyutl", "-sign", "-rawin", "-inkey", "ana.pem", "-in", "statement", "-out", "sig", cwd=gate.folder
    )
    signature = base64.urlsafe_b64encode((gate.folder / "sig").read_bytes()).decode().rstrip("=")
    possession = {"challenge": challenge, "key": key, "signature": signature}
    invite = gate.command("invite", "ana").split("#")[1]
    return visitor.request("POST", "/inbox/enrol", headers, json={"invite": invite, "possession": possession})


def test_a_browser_enrols_and_hears_of_a_new_action(site, agent):
    gate, visitor = site
    enrolled = enrol(gate, visitor)
    assert enrolled.ok, enrolled.text
    assert "Secure" in enrolled.headers["Set-Cookie"]
    cookie = {"Cookie": enrolled.headers["Set-Cookie"].split(";")[0]}
    page = dict(re.findall(r'data-(at|csrf)="([^"]+)"', visitor.request("GET", "/inbox", cookie).text))
    with ThreadPoolExecutor() as pool:
        change = pool.submit(
            visitor.request, "GET", f"/inbox/change?since={page['at']}", cookie | {"Keyturn-Csrf": page["csrf"]}
        )
        action = agent.propose(order_id="A-4", amount=250)
        assert change.result(timeout=15).ok
    assert action["id"] in visitor.request("GET", "/inbox", cookie).text


def test_the_longest_poll_is_answered_and_so_is_a_post_after_the_gate_has_closed_idle_connections(agent):
    action = agent.propose(order_id="A-5", amount=250)
    began = time.monotonic()
    with ThreadPoolExecutor() as pool:
        # The short poll leaves a second connection to the gate idle while the long one runs.
        answers = list(pool.map(lambda wait: agent.request("GET", f"/v1/actions/{action['id']}?wait={wait}"), (60, 2)))
    assert time.monotonic() - began >= 60
    assert [answer.json()["state"] for answer in answers] == ["awaiting_approval"] * 2
    assert agent.propose(order_id="A-6", amount=5)["state"] == "succeeded"
