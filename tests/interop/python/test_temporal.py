import json
import os
import subprocess
import sys

from support import EXAMPLES, PATIENCE, free_port

TEMPORAL = os.environ.get("TEMPORAL_BIN", "temporal")


def test_a_worker_killed_in_mid_activity_causes_one_refund(spawn, gate, payments, cleanup):
    port = free_port()
    address = f"127.0.0.1:{port}"
    server = spawn(TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port))
    server.expect(f":{port}")

    def workflow(*argv):
        command = [TEMPORAL, "workflow", *argv, "--workflow-id", "ticket-1", "--address", address, "--output", "json"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout)

    def worker():
        env = {**gate.agent_env, "TEMPORAL_ADDRESS": address}
        return spawn(sys.executable, EXAMPLES / "temporal/worker.py", env=env)

    payments.may_answer.clear()
    cleanup.callback(payments.may_answer.set)
    first = worker()
    workflow("start", "--type", "Support", "--task-queue", "support", "--id-reuse-policy", "RejectDuplicate")
    assert payments.refunded.wait(PATIENCE)
    first.kill()
    payments.may_answer.set()

    assert worker().expect("attempt") == "Activity 4, attempt 2: refund {'amount': 90, 'order_id': 'A-17'}"
    transcript = workflow("result")["result"]

    assert payments.refunds == [{"order_id": "A-17", "amount": 90}]
    actions = gate.actions()
    assert [action["code"] for action in actions] == ["policy.denied", "effect.done"]
    assert transcript == [action["message"] for action in actions]
