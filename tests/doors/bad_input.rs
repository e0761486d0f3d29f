//! A bad request gets a problem document, and stores nothing.

use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

#[tokio::test]
async fn a_malformed_submission_is_a_400() {
    let gate = Gate::start().await;
    let with = |field: &str| format!(r#"{{"tool": "refund", "arguments": {{}}, {field}}}"#);
    let argument = |value: &str| format!(r#"{{"tool": "refund", "arguments": {{"a": {value}}}}}"#);
    let mut bodies = ["", "{", "[]", "null", "{}", r#"{"tool": "refund"}"#, r#"{"tool": 1, "arguments": {}}"#]
        .map(String::from)
        .to_vec();
    bodies.extend(
        [r#""tool": "x""#, r#""task": """#, r#""task": "a\u0000""#, r#""context": []"#, r#""approved": true"#]
            .map(with),
    );
    bodies.extend([r#""expires_in": 0"#, r#""expires_in": "1h""#, r#""replaces": 1"#].map(with));
    bodies.extend(["18446744073709551616", "1e400", "NaN", r#""\ud800""#, r#"{"b": 1, "b": 1}"#].map(argument));
    for body in bodies {
        gate.agent().submit_text("k", 0, body).await.assert_problem(400, "request.invalid");
    }
    gate.agent().submit_text("k", 0, b"\xff\xfe{}".to_vec()).await.assert_problem(400, "request.invalid");
    assert!(gate.agent().list("").await.is_empty());
}

#[tokio::test]
async fn size_and_nesting_stop_exactly_at_their_limits() {
    let gate = Gate::start().await;
    let body =
        |value: String| format!(r#"{{"tool": "refund", "arguments": {{"order": "A", "amount": 250, "x": {value}}}}}"#);
    let nested = |levels: usize| body("[".repeat(levels - 2) + &"]".repeat(levels - 2));
    let sized = |bytes: usize| body(format!("\"{}\"", "x".repeat(bytes - body("\"\"".into()).len())));
    for (key, fits) in [("deep", nested(64)), ("large", sized(1 << 20))] {
        let action = gate.agent().submit_text(key, 0, fits).await.with(201);
        gate.by("ana").approve(&action).await;
    }
    gate.agent().submit_text("k", 0, nested(65)).await.assert_problem(400, "request.too_deep");
    gate.agent().submit_text("k", 0, "[".repeat(500_000)).await.assert_problem(400, "request.too_deep");
    for bytes in [(1 << 20) + 1, 8 << 20] {
        gate.agent().submit_text("k", 0, sized(bytes)).await.assert_problem(413, "request.too_large");
    }
}

#[tokio::test]
async fn a_huge_body_is_refused_before_it_is_sent() {
    let gate = Gate::start().await;
    let mut connection = tokio::net::TcpStream::connect(gate.url.trim_start_matches("http://")).await.unwrap();
    let head = "POST /v1/actions HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer token-support\r\nContent-Length: 9999999999\r\n\r\n";
    connection.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    connection.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[tokio::test]
async fn bad_routes_parameters_and_tokens_get_problem_documents() {
    let gate = Gate::start().await;
    let (agent, action) = (gate.agent(), gate.agent().refund("A", 250).await);
    for query in ["state=done", "limit=0", "limit=x", "cursor=x", "since=yesterday", "stat=failed", "task=%00"] {
        agent.get(&format!("/v1/actions?{query}")).await.assert_problem(400, "request.invalid");
    }
    for wait in ["-1", "NaN", "soon"] {
        agent.get(&format!("/v1/actions/{}?wait={wait}", id(&action))).await.assert_problem(400, "request.invalid");
    }
    for body in [json!({}), json!({"reason": " "}), json!({"reason": 1}), json!({"reason": "x".repeat(2001)})] {
        agent.post(&format!("/v1/actions/{}/cancel", id(&action)), &body).await.assert_problem(400, "request.invalid");
    }
    for id in ["0", "%FF", "%00", "'%20OR%201=1"] {
        agent.get(&format!("/v1/actions/{id}")).await.assert_problem(404, "action.unknown");
    }
    agent.get("/v2").await.assert_problem(404, "route.unknown");
    Reply::to(agent.request(Method::DELETE, "/v1/actions")).await.assert_problem(405, "route.method");
    for header in ["", "Bearer", "Bearer wrong", "Basic token-support"] {
        Reply::to(agent.anonymous(Method::GET, "/v1/actions").header("Authorization", header))
            .await
            .assert_problem(401, "auth.required");
    }
}
