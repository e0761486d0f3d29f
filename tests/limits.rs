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
