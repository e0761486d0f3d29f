//! Traces, metrics and logs.

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use reqwest::Method;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const AGENTS_SPAN: &str = "00f067aa0ba902b7";

async fn collector() -> (String, watch::Receiver<Vec<Span>>) {
    let (listener, (sender, spans)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::channel(Vec::new()));
    let url = format!("http://{}", listener.local_addr().unwrap());
    let take = async move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        sender.send_modify(|spans| {
            spans.extend(resources.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans))
        });
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", axum::routing::post(take))).into_future(),
    );
    (url, spans)
}

async fn traced_refund(gate: &Gate, amount: u32) -> Value {
    let body = json!({"tool": "refund", "arguments": {"order": "private-4711", "amount": amount}});
    let request = gate.agent().request(Method::POST, "/v1/actions").header("idempotency-key", "traced");
    Reply::to(request.header("traceparent", format!("00-{TRACE}-{AGENTS_SPAN}-01")).json(&body)).await.with(201)
}

#[tokio::test]
async fn one_trace_runs_from_submission_to_readback_across_a_pause_and_a_restart() {
    let (url, mut spans) = collector().await;
    let gate = Gate::start_with(|it| it.add_to_config(&format!("[telemetry]\notlp = \"{url}\""))).await;
    let action = traced_refund(&gate, 250).await;
    gate.signal("TERM").await;
    let gate = gate.exited().await.serve().await;
    gate.by("ana").approve(&action).await;
    gate.by("ben").approve(&action).await;

    let settled = spans.wait_for(|spans| spans.iter().any(|span| span.name == "keyturn.settle"));
    let spans = tokio::time::timeout(PATIENCE, settled).await.unwrap().unwrap().clone();
    let names: Vec<_> = spans.iter().map(|span| &span.name["keyturn.".len()..]).collect();
    assert_eq!(names, ["submit", "vote", "pause", "vote", "call", "readback", "settle"]);
    assert_eq!(hex::encode(&spans[0].parent_span_id), AGENTS_SPAN);
    assert!(spans.iter().all(|span| hex::encode(&span.trace_id) == TRACE));
    assert!(spans[1..].iter().all(|span| span.parent_span_id == spans[0].span_id));
    assert_eq!(gate.tool.calls()[0].header("traceparent"), format!("00-{TRACE}-{}-01", hex::encode(&spans[4].span_id)));
    let text = format!("{spans:?}");
    for shown in ["REQUIRE_APPROVAL", "\"large\"", "effect.done", action["digest"].as_str().unwrap()] {
        assert!(text.contains(shown), "{shown}");
    }
    assert!(!text.contains("private") && !text.contains(Project::SECRET));
}

#[tokio::test]
async fn the_collector_is_that_of_the_config_else_of_the_variable_for_traces_else_of_the_general_one() {
    // Only `/v1/traces` takes spans, and an empty variable counts as unset.
    for [config, traces, general] in [
        ["", "", "URL/"],
        ["", "URL/v1/traces", "URL/wrong"],
        ["[telemetry]\notlp = \"URL\"", "URL/wrong", "URL/wrong"],
    ] {
        let (url, mut spans) = collector().await;
        let project = Project::new()
            .with_variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", traces.replace("URL", &url))
            .with_variable("OTEL_EXPORTER_OTLP_ENDPOINT", general.replace("URL", &url));
        project.add_to_config(&config.replace("URL", &url));
        let gate = project.serve().await;
        traced_refund(&gate, 5).await;
        let arrived = tokio::time::timeout(PATIENCE, spans.wait_for(|spans| !spans.is_empty())).await;
        let spans = arrived.unwrap_or_else(|_| panic!("no spans with {:?}", [config, traces, general])).unwrap();
        assert_eq!(hex::encode(&spans[0].trace_id), TRACE);
    }
}

#[tokio::test]
async fn the_collector_is_sent_its_credential() {
    let gate = Gate::start_with(|it| {
        it.add_to_config(&format!("[telemetry]\notlp = \"{}\"\ncredential = \"payments\"", it.tool.url))
    })
    .await;
    assert_eq!(traced_refund(&gate, 250).await["state"], "awaiting_approval");
    // The mock tool counts any request without a fence as a readback.
    gate.tool.await_readbacks(1).await;
    let export = &gate.tool.readbacks()[0];
    assert!(export.uri.ends_with("/v1/traces"), "{export:?}");
    assert_eq!(export.header("authorization"), format!("Bearer {}", Project::SECRET));
}

#[tokio::test]
async fn actions_go_on_while_the_collector_hangs() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let gate = Gate::start_with(|it| {
        it.add_to_config(&format!("[telemetry]\notlp = \"http://{}\"", silent.local_addr().unwrap()))
    })
    .await;
    gate.agent().refund("A", 5).await;
    let _held = silent.accept().await.unwrap();
    assert_is(&gate.agent().refund("B", 5).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn without_a_collector_the_tool_gets_the_agents_own_traceparent() {
    let gate = Gate::start().await;
    traced_refund(&gate, 5).await;
    assert_eq!(gate.tool.calls()[0].header("traceparent"), format!("00-{TRACE}-{AGENTS_SPAN}-01"));
}

#[tokio::test]
async fn metrics_are_not_public_and_json_logs_carry_the_actions_id() {
    let address = format!("127.0.0.1:{}", free_port());
    let gate = Gate::start_with(|it| {
        it.add_to_config(&format!("[telemetry]\nlog = \"json\"\nmetrics_listen = \"{address}\""))
    })
    .await;
    gate.tool.will([Move::Act(201), Move::Decline(500)]);
    for amount in [5, 6, 250, 251] {
        gate.agent().refund("private", amount).await;
    }
    let last = gate.agent().call("private", json!({})).await;
    gate.set_document(id(&last), b"{}").await;
    gate.agent().get(&format!("/v1/actions/{}", id(&last))).await.assert_problem(500, "record.invalid");
    gate.sql("ALTER TABLE shared_state RENAME TO gone; UPDATE gate SET value = value").await;
    gate.agent().get("/readyz").await.assert_problem(503, "gate.unavailable");
    gate.sql("ALTER TABLE gone RENAME TO shared_state; UPDATE gate SET value = value").await;
    let scraper = Client::new(&format!("http://{address}"), "", "");
    let text = Reply::to(scraper.anonymous(Method::GET, "/metrics")).await.text();
    for line in [
        r#"keyturn_outcomes_total{tool="refund",state="succeeded",code="effect.done"} 1"#,
        r#"keyturn_open_actions{state="awaiting_approval"} 2"#,
        "keyturn_actions_in_doubt 1",
        "keyturn_shed_total 0",
        r#"keyturn_step_seconds_count{step="submit"} 5"#,
    ] {
        assert!(text.lines().any(|shown| shown == line), "{line} in {text}");
    }
    for counter in ["keyturn_store_failures_total ", "keyturn_damaged_reads_total "] {
        assert!(text.lines().any(|line| line.strip_prefix(counter).is_some_and(|count| count != "0")), "{counter}");
    }
    for (caller, status) in [("stranger", 401), ("support", 403), ("ana", 403), ("olga", 403)] {
        assert_eq!(gate.by(caller).get("/metrics").await.status, status, "{caller}");
    }
    let log = gate.await_log(0, id(&last)).await;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["action"] == last["id"] && line["code"] == "tool.unknown"));
    assert!(!format!("{log}{text}").contains("private"));

    gate.edit("tenant = \"elsewhere\"", "").edit("tenant = \"elsewhere\"", "");
    gate.reload().await;
    assert!(gate.by("olga").get("/metrics").await.text().contains("keyturn_ready 1"));
}

#[tokio::test]
async fn a_batch_that_met_a_503_is_sent_again_and_the_traces_state_reaches_the_tool() {
    let gate = Gate::start_with(|it| it.add_to_config("[telemetry]\notlp = \"TOOL/\"")).await;
    gate.tool.show_raw("traces", Raw::json(503, ""));
    let request = gate.agent().request(Method::POST, "/v1/actions").header("idempotency-key", "traced");
    let request = request.header("traceparent", format!("00-{TRACE}-{AGENTS_SPAN}-01")).header("tracestate", "a=1");
    Reply::to(request.header("tracestate", "b=2").json(&json!({"tool": "lookup", "arguments": {"order": "A"}})))
        .await
        .with(201);
    assert_eq!(gate.tool.calls()[0].header("tracestate"), "a=1,b=2");
    gate.tool.await_readbacks(2).await;
    assert_eq!(gate.tool.readbacks()[0].body, gate.tool.readbacks()[1].body);
}

#[tokio::test]
async fn otel_sdk_disabled_turns_the_export_off() {
    let project = Project::new().with_variable("OTEL_SDK_DISABLED", "TRUE");
    project.add_to_config("[telemetry]\notlp = \"TOOL/\"");
    let gate = project.serve().await;
    traced_refund(&gate, 9).await;
    gate.signal("TERM").await;
    let tool = gate.exited().await.tool;
    assert_eq!(tool.calls()[0].header("traceparent"), format!("00-{TRACE}-{AGENTS_SPAN}-01"));
    assert!(tool.readbacks().iter().all(|call| call.uri != "/v1/traces"));
}
