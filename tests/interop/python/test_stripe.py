import sys
from urllib.parse import parse_qsl

import httpx
import pytest

from keyturn import Client, Replan
from support import EXAMPLES, PATIENCE, Gate, Proxy, free_port, in_background

SECRET = "sk_test_12345"


@pytest.fixture
def stripe(spawn, cleanup):
    port = free_port()
    spawn(sys.executable, EXAMPLES / "stripe/local_stripe.py", str(port)).expect(f"http://127.0.0.1:{port}")
    return cleanup.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", auth=(SECRET, "")))


@pytest.fixture
def charge(stripe):
    card = {"card[number]": "4242424242424242", "card[exp_month]": 12, "card[exp_year]": 2040, "card[cvc]": "123"}
    method = stripe.post("/v1/payment_methods", data={"type": "card", **card}).raise_for_status().json()
    charge = {"amount": 50000, "currency": "eur", "source": method["id"]}
    return stripe.post("/v1/charges", data=charge).raise_for_status().json()["id"]


@pytest.fixture
def proxy(stripe, cleanup):
    return cleanup.enter_context(Proxy(str(stripe.base_url)))


@pytest.fixture
def gate(spawn, tmp_path, proxy):
    replace = {"https://api.stripe.com": proxy.url}
    return Gate(spawn, tmp_path, EXAMPLES / "stripe", replace, env={"STRIPE_SECRET_KEY": SECRET})


@pytest.fixture
def client(gate, cleanup):
    return cleanup.enter_context(Client(gate.url, gate.token))


def refunds(stripe):
    return [(refund["amount"], refund["metadata"]) for refund in stripe.get("/v1/refunds").json()["data"]]


def test_a_refund_is_sent_as_a_form_and_read_back(client, gate, proxy, stripe, charge):
    action = client.call("refund", {"charge": charge, "amount": 19999}, key="k", timeout=PATIENCE)

    assert action.result.verified
    assert refunds(stripe) == [(19999, {"keyturn_action": action.id})]
    [post] = proxy.seen("POST")
    assert post.headers["content-type"] == "application/x-www-form-urlencoded"
    assert (post.headers["authorization"], post.headers["idempotency-key"]) == (f"Bearer {SECRET}", action.id)
    form = {"charge": charge, "amount": "19999", "metadata[keyturn_action]": action.id}
    assert dict(parse_qsl(post.body.decode())) == form
    assert [budget["spent"] for budget in gate.read("/v1/budgets")["items"]] == [199.99]


def test_one_cent_over_200_euros_needs_approval(client, gate, stripe, charge):
    action = client.submit("refund", {"charge": charge, "amount": 20001}, key="k")
    assert (action.state, refunds(stripe)) == ("awaiting_approval", [])

    gate.approve(action.id)
    assert client.wait(action.id, timeout=PATIENCE).state == "succeeded"
    assert refunds(stripe) == [(20001, {"keyturn_action": action.id})]


def test_stripes_refusal_fails_the_action(client, stripe):
    with pytest.raises(Replan) as raised:
        client.call("refund", {"charge": "ch_unknown", "amount": 100}, key="k", timeout=PATIENCE)
    assert (raised.value.action.code, raised.value.action.result.status) == ("tool.refused", 404)
    assert refunds(stripe) == []


def test_a_gate_killed_before_the_answer_refunds_once_and_settles_by_readback(client, gate, proxy, stripe, charge):
    # Somebody else's refund of the same amount, which readback must not take for the gate's.
    stripe.post("/v1/refunds", data={"charge": charge, "amount": 2500}).raise_for_status()
    proxy.hold_answer("/v1/refunds")
    call = in_background(client.call, "refund", {"charge": charge, "amount": 2500}, key="k")
    assert proxy.holding.wait(PATIENCE)
    assert [action["state"] for action in gate.actions()] == ["executing"]

    gate.kill()
    proxy.release.set()
    gate.start()
    action = call.result(PATIENCE)

    assert (action.state, action.result.verified) == ("succeeded", True)
    assert action.result.body["metadata"] == {"keyturn_action": action.id}
    assert sorted(refunds(stripe), key=lambda refund: len(refund[1])) == [
        (2500, {}),
        (2500, {"keyturn_action": action.id}),
    ]
    assert [(request.method, request.path) for request in proxy.requests] == [
        ("POST", "/v1/refunds"),
        ("GET", f"/v1/refunds?charge={charge}&limit=100"),
    ]
