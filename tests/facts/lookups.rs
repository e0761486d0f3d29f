//! What is asked, and what each answer comes to.

use super::shop::{lookups, show_order, with_orders};
use crate::support::*;

#[tokio::test]
async fn an_allowed_action_takes_one_lookup_and_two_commits_and_its_retry_none() {
    let gate = Gate::start_with(with_orders).await;
    show_order(&gate, "A", 19.9);
    let body = json!({"tool": "refund", "arguments": {"order": "A", "amount": 19.9}});
    let action = gate.agent().submit("once", &body).await.with(201);
    assert_is(&action, "succeeded", "effect.done");
    gate.agent().submit("once", &body).await.with(200);
    assert_eq!((lookups(&gate), gate.agent().list("").await.len()), (1, 1));
    // A lookup that a busy machine makes slow is waited for in a stored action, which is one commit more.
    let held = gate.agent().recorded(&action, "action.held").await.len() as i64;
    assert_eq!(gate.number("SELECT version FROM actions").await, 2 + held);
    assert!(gate.agent().refund("A", 19.91).await["message"].as_str().unwrap().contains("Only 19.9 is left."));
}

#[tokio::test]
async fn no_bad_answer_lets_an_action_through() {
    let gate = Gate::start_with(with_orders).await;
    let huge = format!(r#"{{"refundable": 9, "customer": "kim", "more": "{}"}}"#, "x".repeat(2 << 20));
    let (unavailable, invalid) = (("awaiting_signals", "fact.unavailable"), ("blocked", "fact.invalid"));
    let answers = [
        (Raw::json(404, "{}"), ("returned", "fact.missing")),
        (Raw::json(410, ""), ("returned", "fact.missing")),
        (Raw::json(401, "{}"), unavailable),
        (Raw::json(403, "{}"), unavailable),
        (Raw::json(400, "{}"), unavailable),
        (Raw::json(503, r#"{"refundable": 9, "customer": "kim"}"#), unavailable),
        (Raw::json(200, r#"{"refundable": 9"#), unavailable),
        (Raw::json(200, r#"{"error": "overloaded"}"#), unavailable),
        (Raw::typed("text/html", "<html>Sign in</html>"), unavailable),
        (Raw::json(200, &huge), unavailable),
        (Raw::json(200, r#"{"customer": "kim"}"#), invalid),
        (Raw::json(200, r#"{"refundable": null, "customer": "kim"}"#), invalid),
        (Raw::json(200, r#"{"refundable": "plenty", "customer": "kim"}"#), invalid),
        (Raw::json(200, r#"{"refundable": 1e300, "customer": "kim"}"#), invalid),
        (Raw::json(200, r#"{"refundable": 9, "customer": "kim", "views": 1.5}"#), invalid),
    ];
    for (order, (answer, (state, code))) in answers.into_iter().enumerate() {
        gate.tool.show_raw(&order.to_string(), answer);
        let action = gate.agent().refund(&order.to_string(), 5).await;
        assert_is(&action, state, code);
        assert!(!action.to_string().contains("plenty"));
    }
    assert!(gate.tool.calls().is_empty());
    gate.tool.show("fine", "\u{feff}{\"refundable\": \"5.00\", \"customer\": 42}");
    let action = gate.agent().refund("fine", 5).await;
    assert_eq!(gate.by("olga").now(&action).await["facts"], json!({"order": {"refundable": 5, "customer": "42"}}));
}

#[tokio::test]
async fn a_lookup_that_is_down_is_tried_again_across_a_restart_and_holds_up_no_other_tool() {
    let gate = Gate::start_with(|it| with_orders(it).add_tool("ping", "http = { url = \"TOOL/ping\" }")).await;
    gate.tool.show_raw("A", Raw::json(503, ""));
    let action = gate.agent().refund("A", 5).await;
    assert_is(&gate.agent().call("ping", json!({})).await, "succeeded", "effect.done");
    let brief = json!({"tool": "refund", "arguments": {"order": "A", "amount": 6}, "expires_in": 1});
    assert_is(&gate.agent().at_rest(&gate.agent().propose(&brief).await).await, "expired", "action.expired");
    let gate = gate.restart().await;
    show_order(&gate, "A", 5.0);
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    assert!(gate.agent().recorded(&action, "action.held").await.len() <= 2, "a retry adds nothing to the record");
}

#[tokio::test]
async fn a_slow_lookup_is_made_once_while_its_action_is_already_stored() {
    let slow = r#"[tools.wait]
effect = "read"
schema = { type = "object" }
command = { argv = ["sh", "-c", "echo >> asked; cat answer"] }
[facts.slow]
tools = ["refund"]
tool = "wait"
fields = { left = { number = "$" } }"#;
    let gate = Gate::start_with(|it| it.add_to_config(slow)).await;
    run_in(&gate.path(""), "mkfifo answer").await;
    let action = gate.agent().start_refund("A", 5).await;
    assert_is(&action, "awaiting_signals", "fact.checking");
    run_in(&gate.path(""), "echo 19.90 > answer").await;
    assert_eq!(gate.by("olga").at_rest(&action).await["facts"], json!({"slow": {"left": 19.9}}));
    assert_eq!((gate.read("asked").len(), gate.tool.calls().len()), (1, 1));
}

#[tokio::test]
async fn an_agent_that_is_stopped_anyway_causes_no_lookup() {
    let gate = Gate::start_with(|it| with_orders(it).set("agents.other", "rate_per_minute = 1")).await;
    show_order(&gate, "A", 100.0);
    assert_is(&gate.by("other").call("refund", json!({"order": "A"})).await, "returned", "arguments.invalid");
    let body = json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}});
    gate.by("other").submit("limited", &body).await.assert_problem(429, "limit.rate");
    let task = crate::containment::tasks::child(&gate, &gate.agent(), json!({"id": "t", "grant": ["lookup"]})).await;
    assert_is(&task.refund("A", 5).await, "blocked", "grant.denied");
    let hold = gate.by("olga").post("/v1/brakes", &json!({"outcome": "HOLD", "reason": "drill"})).await.with(201);
    let held = gate.agent().refund("A", 5).await;
    assert_is(&held, "ready", "brake.holding");
    let kill = gate.by("olga").post("/v1/brakes", &json!({"outcome": "BLOCK", "reason": "drill"})).await.with(201);
    assert_is(&gate.agent().refund("A", 5).await, "blocked", "brake.engaged");
    assert_eq!(lookups(&gate), 0);
    for brake in [kill, hold] {
        gate.run_as("olga", &["brake", "lift", id(&brake)]).await.ok();
    }
    assert_is(&gate.agent().at_rest(&held).await, "succeeded", "effect.done");
}

const CHAIN: &str = r#"
[facts.customer]
tools = ["refund"]
tool = "get_order"
arguments = { id = "{facts.order.customer}" }
fields = { since = { time = "$.since", timezone = "Europe/Berlin" }, is_vip = { boolean = "$.vip" } }

[facts.parcels]
tools = ["refund"]
tool = "get_order"
each = { from = "order", path = "$.parcels[*]" }
arguments = { id = "{item.id}" }
shared = true
[facts.parcels.fields]
states = { strings = "$[*].state" }
count = { count = "$[*]" }
weight = { sum = "$[*].kg" }
heaviest = { max = "$[*].kg", optional = true }

[facts.dispute]
tools = ["refund"]
tool = "get_order"
arguments = { id = "dispute-{args.order}" }
optional = true
fields = { state = { string = "$.state" } }

[facts.own]
tools = ["refund"]
fields = { notes = { count = "$.notes[*]" } }
"#;
const RULES: &str = r#"@id("open-dispute") forbid (principal, action == Action::"refund", resource) when { context.facts has dispute };
    @id("new") forbid (principal, action == Action::"refund", resource)
    when { context.now.durationSince(context.facts.customer.since) < duration("24h") };"#;

#[tokio::test]
async fn facts_chain_and_fan_out_and_an_optional_one_is_left_out_only_where_there_is_nothing() {
    let gate = Gate::start_with(|it| with_orders(it).add_to_config(CHAIN).add_rule(RULES)).await;
    let order = |parcels: Vec<Value>| json!({"refundable": 9, "customer": "kim", "parcels": parcels}).to_string();
    gate.tool.show("A", &order(vec![json!({"id": "p1"}), json!({"id": "p2"})]));
    gate.tool.show("kim", r#"{"since": "2024-05-15 12:00", "vip": true}"#);
    gate.tool.show("p1", r#"{"state": "lost", "kg": 0.1}"#);
    gate.tool.show("p2", r#"{"state": "delivered", "kg": "0.2"}"#);
    let action = gate.agent().call("refund", json!({"order": "A", "amount": 5, "notes": [1, 2, 3]})).await;
    assert_is(&action, "succeeded", "effect.done");
    let expected = json!({
        "order": {"refundable": 9, "customer": "kim"},
        "customer": {"since": "2024-05-15T10:00:00.000Z", "is_vip": true},
        "parcels": {"states": ["delivered", "lost"], "count": 2, "weight": 0.3, "heaviest": 0.2},
        "own": {"notes": 3},
    });
    assert_eq!(gate.by("olga").now(&action).await["facts"], expected);

    gate.tool.show("many", &order(vec![json!({"id": "p1"}); 33]));
    assert_is(&gate.agent().refund("many", 5).await, "blocked", "fact.invalid");
    gate.tool.show("gap", &order(vec![json!({"id": "p1"}), json!({"id": "p3"})]));
    assert_is(&gate.agent().refund("gap", 5).await, "returned", "fact.missing");
    gate.tool.show("B", &order(Vec::new()));
    gate.tool.show_raw("dispute-B", Raw::json(500, ""));
    let waiting = gate.agent().refund("B", 5).await;
    assert_is(&waiting, "awaiting_signals", "fact.unavailable");
    gate.tool.show("dispute-B", r#"{"state": "open"}"#);
    assert_eq!(gate.agent().at_rest(&waiting).await["decision"]["rules"], json!(["open-dispute"]));
    gate.tool.show("kim", &json!({"since": keyturn_store::now().seconds() - 60, "vip": false}).to_string());
    assert_eq!(gate.agent().refund("A", 6).await["decision"]["rules"], json!(["new"]));
}

#[tokio::test]
async fn one_page_of_several_gives_no_sum() {
    let earlier = "[facts.earlier]\ntools = [\"refund\"]\ntool = \"get_order\"\narguments = { id = \"list\" }\nfields.sum.sum = \"$.data[*]\"";
    let gate = Gate::start_with(|it| with_orders(it).add_to_config(earlier)).await;
    show_order(&gate, "A", 9.0);
    let linked = Raw::json(200, r#"{"data": [1]}"#).with("link", "</orders/list?page=2>; rel=\"next\"");
    for page in [Raw::json(200, r#"{"data": [1], "has_more": true}"#), linked] {
        gate.tool.show_raw("list", page);
        assert_is(&gate.agent().refund("A", 5).await, "blocked", "fact.invalid");
    }
}

const WATCH_LIST: &str = r#"
[tools.get_flag]
effect = "read"
schema = { type = "object", required = ["id"], properties = { id = { type = "string", pattern = "^[a-z]+$" }, region = { type = "string" } } }
http = { method = "GET", url = "TOOL/orders/{args.id}" }

[facts.flag]
tools = ["refund"]
tool = "get_flag"
arguments = { id = "{args.to}", region = "{args.region}" }
optional = true
fields = { kind = { string = "$.kind" } }

[facts.copies]
tools = ["refund"]
tool = "get_flag"
each = { from = "args", path = "$.copies[*]" }
arguments = { id = "{item}" }
optional = true
fields = { kinds = { strings = "$[*].kind" } }
"#;
const NOT_IF_LISTED: &str = r#"forbid (principal, action == Action::"refund", resource)
    when { context.facts has flag || (context.facts has copies && context.facts.copies.kinds.contains("bad")) };"#;

#[tokio::test]
async fn no_way_of_writing_a_call_hides_an_optional_fact() {
    let gate = Gate::start_with(|it| it.add_to_config(WATCH_LIST).add_rule(NOT_IF_LISTED)).await;
    gate.tool.show("eve", r#"{"kind": "bad"}"#);
    for (mut arguments, code) in [
        (json!({"to": "eve"}), "policy.denied"),
        (json!({"to": "eve", "region": null}), "policy.denied"),
        (json!({"to": "EVE"}), "fact.missing"),
        (json!({"copies": ["eve"]}), "policy.denied"),
        (json!({"copies": ["eve", "kim"]}), "fact.missing"),
        (json!({"to": null, "copies": ["kim"]}), "effect.done"),
    ] {
        (arguments["order"], arguments["amount"]) = (json!("A"), json!(5));
        let action = gate.agent().call("refund", arguments.clone()).await;
        assert_eq!(action["code"], code, "{arguments}");
        let events = gate.agent().get(&format!("/v1/actions/{}/events", id(&action))).await.text();
        assert!(events.contains("action.proposed") && !events.contains("flag"), "{events}");
    }
}

#[tokio::test]
async fn one_page_of_a_list_is_not_gone_through_as_if_it_were_the_whole() {
    let gate = Gate::start_with(|it| with_orders(it).add_to_config(CHAIN)).await;
    gate.tool.show("A", r#"{"refundable": 9, "customer": "kim", "parcels": [], "has_more": true}"#);
    assert_is(&gate.agent().refund("A", 5).await, "blocked", "fact.invalid");
}
