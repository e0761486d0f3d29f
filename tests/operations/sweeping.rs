//! Shared state that can no longer matter is deleted.

use crate::containment::budgets::budget;
use crate::doors::mcp;
use crate::support::*;

async fn kinds(project: &Project) -> Vec<String> {
    let select = "SELECT CAST(substr(key, 1, instr(key, '/') - 1) AS BLOB) FROM shared_state ORDER BY key";
    let kinds = project.blobs(select).await.into_iter().map(|kind| String::from_utf8(kind).unwrap());
    kinds.filter(|kind| !["rules", "seal", "recheck"].contains(&kind.as_str())).collect()
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn what_has_run_its_course_goes_and_what_still_binds_stays() {
    let project = with_settable_clock(Project::new());
    let daily = budget("900", "task").replace("refunds", "daily") + "\nresets = \"0 0 * * *\"";
    project
        .set("tools.refund", "once_per = \"{args.order}\"")
        .add_to_config(&budget("9000", "agent"))
        .add_to_config(&daily);
    let gate = project.serve().await;
    let agent = gate.agent();
    let rejected = agent.refund("A", 250).await;
    gate.by("ana").vote(&rejected, "reject", "").await.with(200);
    let request = agent.request(reqwest::Method::POST, "/v1/actions/prepare").header("Idempotency-Key", "never sent");
    Reply::to(request.json(&json!({"tool": "refund", "arguments": {}}))).await.with(200);
    for (calls, order, acts) in [(1, "found", true), (2, "in doubt", false)] {
        gate.tool.will([Move::Hold { acts }]);
        let call = mcp::call("refund", json!({"order": order, "amount": 5}));
        tokio::select! { _ = mcp::result(&agent, call) => panic!("it was answered"), () = gate.tool.await_calls(calls) => {} }
    }
    let gate = gate.restart().await;
    eventually("the readback", async || gate.agent().list("state=succeeded").await.pop()).await;
    // A count of no paused actions is the first to go.
    let before =
        eventually("a sweep", async || Some(kinds(&gate).await).filter(|it| !it.contains(&"pending".into()))).await;
    assert_eq!(before, ["once", "once", "prepared", "spent", "spent", "streak", "undelivered", "undelivered", "veto"]);

    gate.write("clock", "+40d");
    let gate = gate.restart().await;
    let left =
        eventually("the sweep", async || Some(kinds(&gate).await).filter(|it| !it.contains(&"veto".into()))).await;
    assert_eq!(left, ["once", "once", "spent", "undelivered"]);
}
