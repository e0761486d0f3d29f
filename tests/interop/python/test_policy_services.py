import json
import re

import pytest

from keyturn import Client
from policy_services import FOLDER, SECRET, Auth0Fga, Opa, OpenFga, Permit, VerifiedPermissions
from support import PATIENCE, Gate

STAND_INS = [OpenFga, Auth0Fga, VerifiedPermissions, Permit]
ALLOWED = {"order_id": "A-1", "amount": 25}
DENIED = {"order_id": "B-7", "amount": 25}


def against(*services):
    return pytest.mark.parametrize("service", services, indirect=True, ids=lambda service: service.folder)


@pytest.fixture
def service(request, spawn, cleanup):
    return request.param(spawn, cleanup)


@pytest.fixture
def run_example(service, spawn, cleanup, tmp_path, monkeypatch):
    """Starts a gate on the service's example, and returns the agent's client."""
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)

    def run(secret=SECRET):
        gate = Gate(spawn, tmp_path, FOLDER / service.folder, service.edits(), service.env(secret))
        return cleanup.enter_context(Client(gate.url, gate.token))

    return run


@pytest.fixture
def refunds(tmp_path):
    """Reads the calls that the tool has had."""
    log = tmp_path / "refunds.log"
    log.touch()
    return lambda: [json.loads(call) for call in re.findall("{.*?}", log.read_text())]


def refund(client, arguments):
    return client.submit("refund", arguments, key="{order_id}-{amount}".format(**arguments), wait=PATIENCE)


@against(Opa, *STAND_INS)
def test_only_what_the_service_allows_is_run(service, run_example, refunds):
    service.start()
    client = run_example()

    denied = refund(client, DENIED)
    assert (denied.state, denied.code, refunds()) == ("blocked", "policy.denied", [])
    assert f"{service.name} does not allow this refund." in denied.message

    assert (refund(client, ALLOWED).state, refunds()) == ("succeeded", [ALLOWED])


@against(Opa, *STAND_INS)
def test_an_action_waits_while_the_service_is_down(service, run_example, refunds):
    client = run_example()
    action = refund(client, ALLOWED)
    assert (action.state, action.code, refunds()) == ("awaiting_signals", "fact.unavailable", [])

    service.start()
    assert (client.wait(action.id, timeout=PATIENCE).state, refunds()) == ("succeeded", [ALLOWED])


@against(*STAND_INS)
def test_an_action_waits_while_the_service_turns_down_the_gates_secret(service, run_example, refunds):
    service.start()
    action = refund(run_example(secret="a-wrong-secret"), ALLOWED)

    assert (action.state, action.code, refunds()) == ("awaiting_signals", "fact.unavailable", [])
    assert set(service.statuses) in ({400}, {401}, {403})


@against(*STAND_INS)
def test_the_vendors_client_asks_as_the_gate_does_and_reads_the_same_decisions(service, run_example):
    def distinct_requests():
        requests, service.requests = service.requests, []
        return {json.dumps(request, sort_keys=True) for request in requests}

    service.start()
    assert [service.ask(**arguments) for arguments in (ALLOWED, DENIED)] == [True, False]
    vendors = distinct_requests()

    client = run_example()
    assert [refund(client, arguments).state for arguments in (ALLOWED, DENIED)] == ["succeeded", "blocked"]
    assert distinct_requests() == vendors


@against(Opa)
def test_opa_gets_the_amount_as_a_number(service, run_example):
    service.start()
    client = run_example()
    assert [refund(client, ALLOWED | {"amount": amount}).state for amount in (200, 201)] == ["succeeded", "blocked"]


@against(Opa)
def test_a_rule_that_opa_does_not_have_blocks_the_action(service, run_example, refunds, tmp_path):
    rules = tmp_path / "other.rego"
    rules.write_text("package other\n\nallow := true\n")
    service.start(rules)
    action = refund(run_example(), ALLOWED)

    assert (action.state, action.code, refunds()) == ("blocked", "fact.invalid", [])


@against(VerifiedPermissions)
def test_a_session_token_is_sent_and_signed(service, run_example, refunds):
    service.session_token = "a/session+token=="
    service.start()
    assert (refund(run_example(), ALLOWED).state, refunds()) == ("succeeded", [ALLOWED])


@against(VerifiedPermissions)
def test_amazons_allow_does_not_count_if_one_of_its_policies_failed(service, run_example, refunds):
    service.errors = [{"errorDescription": "The order has no attribute `frozen`"}]
    service.start()
    action = refund(run_example(), ALLOWED)

    assert (action.state, action.code, refunds()) == ("blocked", "policy.denied", [])


def test_the_readme_quotes_the_opa_example():
    readme = (FOLDER / "README.md").read_text()
    for language, file in [("toml", "keyturn.toml"), ("cedar", "policy.cedar")]:
        [quoted] = re.findall(f"```{language}\n(.*?)```", readme, re.DOTALL)
        assert quoted in (FOLDER / "opa" / file).read_text()
