use crate::support::*;

const PRIVATE: &str = "private-4711";

fn call(tool: &str, amount: impl Into<Value>) -> Value {
    json!({"tool": tool, "arguments": {"order": PRIVATE, "amount": amount.into()}, "context": {"reason": PRIVATE}})
}

#[tokio::test]
async fn an_erased_action_leaves_no_copy_and_still_verifies_and_holds_its_keys() {
    let gate = Gate::start_with(|it| it.set("tools.refund", "once_per = \"refund:{args.order}\"")).await;
    let (agent, olga) = (gate.agent(), gate.by("olga"));
    let paid = agent.submit("paid", &call("refund", 250)).await.with(201);
    olga.command(&paid, "erase").await.assert_problem(409, "action.open");
    gate.by("ana").approve(&paid).await;
    gate.by("ben").approve(&paid).await;
    agent.at_rest(&paid).await;
    for other in ["support", "ana", "audrey"] {
        gate.by(other).command(&paid, "erase").await.assert_problem(403, "auth.forbidden");
    }
    let erased = olga.command(&paid, "erase").await.with(200);
    assert_is(&erased, "succeeded", "effect.done");
    assert!(
        erased["erased_at"].is_string() && erased["result"]["body"].is_null() && erased["digest"] == paid["digest"]
    );

    assert_eq!(agent.submit("paid", &call("refund", 250)).await.with(200), erased);
    agent.submit("paid", &call("refund", 251)).await.assert_problem(422, "idempotency.reused");
    gate.by("cleo").vote(&paid, "approve", "").await.assert_problem(409, "vote.closed");
    let others = [
        agent.propose(&call("refund", 5)).await,
        agent.propose(&call("refund", PRIVATE)).await,
        agent.propose(&call("lookup", 1)).await,
    ];
    assert_is(&others[0], "blocked", "effect.duplicate");
    for action in &others {
        agent.events(action).await;
        gate.run(&["erase", id(action)]).await.ok();
    }

    assert!(!json!(agent.list("").await).to_string().contains(PRIVATE));
    let verdict = gate.audit(&[]).await;
    assert_eq!((&verdict["records"], &verdict["erased"]), (&json!(4), &json!(4)), "{verdict}");
    for file in ["keyturn.db", "keyturn.db-wal", "all.bundle"] {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(gate.path(file)).unwrap_or_default()).contains(PRIVATE),
            "{file}"
        );
    }
}

#[tokio::test]
async fn finished_actions_are_erased_by_age_and_open_ones_never() {
    let gate = Gate::start().await;
    let (waiting, old) =
        (gate.agent().propose(&call("refund", 250)).await, gate.agent().propose(&call("refund", 5)).await);
    assert_eq!(gate.run(&["erase", "--older-than", "1h"]).await.ok(), "Actions erased: 0.");
    gate.edit("listen", "erase_after = \"1s\"\nlisten");
    let gate = gate.restart().await;
    eventually("the erasure", async || gate.agent().now(&old).await.get("erased_at").cloned()).await;
    assert_eq!(gate.agent().now(&waiting).await["document"], waiting["document"]);
    assert_eq!(crate::ledger::entries(&gate, "action.erased").await[0]["payload"]["actions"], json!([old["id"]]));
}
