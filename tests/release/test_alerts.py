import re

from support import ROOT, starter_gate


def test_the_alerts_and_the_manual_name_what_the_gate_reports(tmp_path):
    with starter_gate(tmp_path) as gate:
        agent, operator = gate.client("support"), gate.client("ana")
        agent.propose(order_id="A-1", amount=5)
        paused = agent.propose(order_id="A-2", amount=250)
        assert agent.request("POST", f"/v1/actions/{paused['id']}/cancel", json={"reason": "Ends a pause"}).ok
        metrics = operator.request("GET", "/metrics").text

    def names(text):
        return {re.sub(r"_(bucket|count|sum|total)$", "", name) for name in re.findall(r"\bkeyturn_\w+", text)}

    assert names((ROOT / "deploy/alerts.yml").read_text()) <= names(metrics)
    assert names((ROOT / "docs/observability.md").read_text()) == names(metrics)
