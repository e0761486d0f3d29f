//! Bounds on clients.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

#[tokio::test]
async fn failed_sign_ins_are_bounded_and_lock_nobody_out() {
    let gate = Gate::start().await;
    let (stranger, mut failures) = (gate.by("stranger"), 0);
    let refused = loop {
        let reply = stranger.get("/v1/me").await;
        if reply.status != 401 {
            break reply;
        }
        failures += 1;
        assert!(failures <= 300);
    };
    refused.assert_problem(429, "limit.rate");
    assert!(failures >= 100 && refused.headers.contains_key("retry-after"));
    gate.agent().get("/v1/me").await.with(200);
}

#[tokio::test]
async fn a_connection_past_the_bound_is_told_so_and_the_gate_serves_again_once_there_is_room() {
    let gate = Project::new().serve_with_descriptors(128).await;
    let mut open = Vec::new();
    for _ in 0..=96 {
        open.push(TcpStream::connect(gate.url.trim_start_matches("http://")).await.unwrap());
    }
    let mut answer = String::new();
    open[96].read_to_string(&mut answer).await.unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("HTTP/1.1 503") && head.contains("Retry-After: 1"), "{head}");
    assert_eq!(serde_json::from_str::<Value>(body).unwrap()["code"], "gate.unavailable");
    drop(open);
    let me = async || gate.agent().request(reqwest::Method::GET, "/v1/me").send().await.ok();
    eventually("room", async || me().await.filter(|it| it.status() == 200)).await;
}

#[tokio::test]
async fn a_head_past_the_bound_is_refused() {
    let gate = Gate::start().await;
    let mut stream = TcpStream::connect(gate.url.trim_start_matches("http://")).await.unwrap();
    // The gate may hang up before it has been sent all.
    let _ = stream.write_all(format!("GET /healthz HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(140_000)).as_bytes()).await;
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 431");
}

#[tokio::test]
#[ignore = "waits 30 s for the clock"]
async fn a_client_that_never_finishes_its_request_is_dropped() {
    let gate = Gate::start().await;
    let outlast = async |request: &str| {
        let mut stream = TcpStream::connect(gate.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        tokio::time::timeout(PATIENCE, stream.read_to_end(&mut Vec::new())).await.expect("the gate hangs up").ok();
    };
    tokio::join!(
        outlast(""),
        outlast("GET /healthz HTTP/1.1\r\nHost: a"),
        outlast(
            "POST /v1/actions HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer token-support\r\nContent-Length: 9\r\n\r\n{"
        )
    );
}
