//! The MCP door, on the wire. The official clients and real upstreams are in `tests/interop/python`.

use std::process::Stdio;

use reqwest::{Method, RequestBuilder};
use tokio::io::AsyncWriteExt;

use crate::support::*;

fn request(agent: &Client, body: String) -> RequestBuilder {
    agent
        .request(Method::POST, "/mcp")
        .header("accept", "application/json, text/event-stream")
        .header("content-type", "application/json")
        .header("mcp-protocol-version", "2025-11-25")
        .body(body)
}

pub fn call(name: &str, arguments: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
        .to_string()
}

fn refund(amount: u32) -> String {
    call("refund", json!({"order": "A", "amount": amount}))
}

pub async fn result(agent: &Client, body: String) -> Value {
    Reply::to(request(agent, body)).await.with(200)["result"].take()
}

fn action(result: &Value) -> &Value {
    &result["_meta"]["keyturn/action"]
}

#[tokio::test]
async fn an_agent_gets_its_own_tools_and_a_refusal_is_a_tool_error() {
    let gate = Gate::start_with(|it| {
        it.add_tool("shop.buy", "http = { url = \"TOOL/buy\" }").add_tool("local", "run = \"agent\"")
    })
    .await;
    let list = || json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    let names: Vec<_> = result(&gate.agent(), list()).await["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].clone())
        .collect();
    assert_eq!(names, ["lookup", "refund", "shop_buy", "keyturn_wait"]);
    Reply::to(request(&gate.by("stranger"), list())).await.assert_problem(401, "auth.required");
    Reply::to(request(&gate.by("olga"), list())).await.assert_problem(403, "auth.forbidden");
    assert_eq!(
        Reply::to(request(&gate.agent(), list()).header("origin", "https://elsewhere.example")).await.status,
        403
    );

    assert_eq!(
        result(&gate.agent(), call("shop_buy", json!({"n": 9007199254740993_u64}))).await["content"][0]["text"],
        r#"{"n":9007199254740993}"#
    );
    for (body, advice) in [
        (refund(9000), "Do not retry"),
        (call("refund", json!({"order": 1})), "amount"),
        (call("refunds", json!({})), "did you mean `refund`"),
        (refund(5).replace("\"amount\":5", "\"amount\":5,\"amount\":6"), "arguments.invalid"),
        (call("local", json!({})), "runs this tool itself"),
    ] {
        let refused = result(&gate.agent(), body).await;
        assert!(
            refused["isError"] == true && refused["content"][0]["text"].as_str().unwrap().contains(advice),
            "{refused}"
        );
    }
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn a_repeat_attaches_across_a_restart_until_the_result_is_delivered() {
    let gate = Gate::start().await;
    let paused = result(&gate.agent(), refund(250)).await;
    assert!(paused["content"][0]["text"].as_str().unwrap().contains("keyturn_wait"), "{paused}");
    let gate = gate.restart().await;
    let waiting = gate.agent().now(action(&paused)).await;
    let stranger = result(&gate.by("other"), call("keyturn_wait", json!({"id": waiting["id"]}))).await;
    assert!(stranger["isError"] == true && action(&stranger).is_null());
    gate.by("ana").approve(&waiting).await;
    gate.by("ben").approve(&waiting).await;

    let done = result(&gate.agent(), refund(250)).await;
    assert_eq!((id(action(&done)), &done["isError"]), (id(&waiting), &json!(false)), "{done}");
    let anew = result(&gate.agent(), refund(250)).await;
    assert_is(action(&anew), "awaiting_approval", "approval.required");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn the_result_of_a_call_that_was_cancelled_goes_to_its_repeat() {
    let gate = Gate::start().await;
    let agent = gate.agent();
    gate.tool.will([Move::Hold { acts: true }]);
    let cancel = async {
        gate.tool.await_calls(1).await;
        let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
        assert_eq!(Reply::to(request(&agent, notice.to_string())).await.status, 202);
        gate.tool.release();
    };
    let (unread, ()) = tokio::join!(result(&agent, refund(5)), cancel);
    assert_eq!(result(&agent, refund(5)).await, unread);
    assert_ne!(action(&result(&agent, refund(5)).await)["id"], action(&unread)["id"]);
    assert_eq!(gate.tool.calls().len(), 2);
}

#[tokio::test]
async fn the_bridge_answers_each_request_on_a_line_of_its_own() {
    let gate = Project::new().with_variable("KEYTURN_TASK", "t2").serve().await;
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let out = gate.feed(&["mcp", "--task", "t1"], &format!("rubbish\n\n{initialized}\r\n{}\n", refund(5))).await.ok();
    let lines: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((lines.len(), &lines[0]["error"]["code"]), (2, &json!(-32700)), "{out}");
    assert_eq!(gate.agent().list("task=t1").await[0]["id"], action(&lines[1]["result"])["id"]);

    let line: Value = serde_json::from_str(&gate.feed(&["mcp"], &format!("{}\n", refund(6))).await.ok()).unwrap();
    assert_eq!(gate.agent().list("task=t2").await[0]["id"], id(action(&line["result"])));
}

#[tokio::test]
async fn a_cancel_that_crosses_the_answer_leaves_the_result_to_the_retry() {
    let gate = Gate::start().await;
    let (agent, notice) =
        (gate.agent(), json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
    let unread = result(&agent, refund(5)).await;
    assert_eq!(Reply::to(request(&agent, notice.to_string())).await.status, 202);
    assert_eq!(result(&agent, refund(5)).await, unread);
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn equal_calls_never_both_hear_of_one_effect_as_their_own() {
    let gate = Gate::start().await;
    let agent = gate.agent();
    let results = futures_util::future::join_all((0..6).map(|_| result(&agent, refund(5)))).await;
    let own = results.iter().filter(|result| action(result)["shared"].is_null());
    assert_eq!(own.count(), gate.tool.calls().len());
}

#[tokio::test]
async fn the_bridge_of_a_dead_client_leaves_the_result_to_its_retry() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Hold { acts: true }]);
    let mut bridge = keyturn(&gate.path(""));
    bridge.arg("mcp").env("KEYTURN_URL", &gate.url).env("KEYTURN_TOKEN", "token-support");
    let mut bridge = bridge.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    bridge.stdin.as_mut().unwrap().write_all(format!("{}\n", refund(5)).as_bytes()).await.unwrap();
    gate.tool.await_calls(1).await;
    drop((bridge.stdin.take(), bridge.stdout.take()));
    gate.tool.release();
    tokio::time::timeout(PATIENCE, bridge.wait()).await.unwrap().unwrap();
    let retried = result(&gate.agent(), refund(5)).await;
    assert_eq!((&action(&retried)["state"], &action(&retried)["shared"]), (&json!("succeeded"), &Value::Null));
    assert_eq!(gate.tool.calls().len(), 1);
}
