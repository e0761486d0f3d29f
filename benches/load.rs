//! Clients. A time counts only if the gate did the work.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Bytes;
use axum::http::{Request, Response, request};
use futures_util::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::figures::Sample;

pub const CLIENTS: usize = 32;
const TURNS: usize = 12;

#[derive(Clone)]
pub struct Client {
    pub url: String,
    /// The agent's.
    pub token: String,
    http: legacy::Client<HttpConnector, Full<Bytes>>,
}

pub fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Client {
    pub fn new(url: String) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self {
            url,
            token: "driver".to_owned(),
            http: legacy::Client::builder(TokioExecutor::new())
                .pool_idle_timeout(Duration::from_secs(20))
                .build(connector),
        }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub fn request(&self, method: &str, path: &str, token: &str) -> request::Builder {
        Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {token}"))
            .header("content-type", "application/json")
    }

    pub async fn send(&self, request: request::Builder, body: String) -> Result<Response<Bytes>> {
        let (head, body) = self.http.request(request.body(body.into())?).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        json_of(&self.send(self.request("GET", path, "ana"), String::new()).await?)
    }

    /// `more` is further members of the arguments, and `extra` of the body, each after a comma.
    pub async fn try_submit(&self, tool: &str, more: &str, extra: &str) -> Result<Response<Bytes>> {
        let key = unique();
        let body = format!(r#"{{"tool":"{tool}","arguments":{{"ref":"ref-{key}","amount":25{more}}}{extra}}}"#);
        self.send(self.request("POST", "/v1/actions?wait=60", &self.token).header("idempotency-key", key), body).await
    }

    pub async fn allow_with(&self, more: &str) -> Result<()> {
        expect(&self.try_submit("allowed", more, "").await?, r#""verified":true"#)
    }

    pub async fn allow(&self) -> Result<()> {
        self.allow_with("").await
    }

    pub async fn park(&self, tool: &str, extra: &str) -> Result<Response<Bytes>> {
        let answer = self.try_submit(tool, "", extra).await?;
        expect(&answer, r#""final":false"#).map(|()| answer)
    }

    pub async fn approve(&self, action: &Value) -> Result<Value> {
        self.cast(action, &vote_on(action, signed)).await
    }

    pub async fn cast(&self, action: &Value, vote: &Value) -> Result<Value> {
        let path = format!("/v1/actions/{}/votes", action["id"].as_str().unwrap_or_default());
        json_of(&self.send(self.request("POST", &path, "ana"), vote.to_string()).await?)
    }

    pub async fn set_brake(&self, brake: &Value) -> Result<()> {
        expect(&self.send(self.request("POST", "/v1/brakes", "ana"), brake.to_string()).await?, "")
    }

    pub async fn post_as_a_page(&self, path: &str, body: &Value) -> Result<Response<Bytes>> {
        self.send(self.request("POST", path, "").header("keyturn-csrf", "none"), body.to_string()).await
    }

    pub async fn sign_in_statement(&self) -> Result<Value> {
        let challenge = json_of(&self.post_as_a_page("/inbox/challenge", &json!({})).await?)?["challenge"].take();
        Ok(json!({"type": "keyturn.sign-in.v1", "deployment": "bench", "challenge": challenge}))
    }

    pub async fn has(&self, query: &str) -> Result<bool> {
        Ok(self.get(&format!("/v1/actions?limit=1&{query}")).await?["items"] != json!([]))
    }
}

pub fn vote_on(action: &Value, sign: impl Fn(&Value) -> Value) -> Value {
    let statement = json!({"type": "keyturn.vote.v1", "deployment": "bench", "action": action["digest"], "decision": action["decision"]["digest"],
        "person": "ana", "verdict": "approve", "note": "", "expires_at": action["approval"]["expires_at"]});
    let mut vote = sign(&statement);
    vote["statement"] = statement;
    vote
}

pub fn signed(statement: &Value) -> Value {
    let key = crate::gate::approvers_key();
    json!({"key": key.public(), "signature": key.sign(keyturn_base::canonical::to_string(statement).as_bytes())})
}

pub fn expect(answer: &Response<Bytes>, text: &str) -> Result<()> {
    let body = str::from_utf8(answer.body())?;
    ensure!(
        answer.status().is_success() && body.contains(text),
        "expected {text}, got {}: {body:.600}",
        answer.status()
    );
    Ok(())
}

pub fn json_of(answer: &Response<Bytes>) -> Result<Value> {
    expect(answer, "")?;
    Ok(serde_json::from_slice(answer.body())?)
}

/// Each client does one piece of work after another, for as long as `goes_on` says of the number begun.
pub async fn drive<T>(
    clients: usize,
    goes_on: impl Fn(usize) -> bool,
    work: impl AsyncFn(usize) -> Result<T>,
) -> Result<Sample> {
    let (began, begun, times) = (Instant::now(), Cell::new(0), RefCell::new(Vec::new()));
    let client = async |_| {
        while goes_on(begun.get()) {
            let start = Instant::now();
            work(begun.replace(begun.get() + 1)).await?;
            times.borrow_mut().push(start.elapsed());
        }
        anyhow::Ok(())
    };
    try_join_all((0..clients).map(&client)).await?;
    Ok(Sample { times: times.take(), elapsed: began.elapsed() })
}

pub fn times(count: usize) -> impl Fn(usize) -> bool {
    move |begun| begun < count
}

pub fn seconds(seconds: u64) -> impl Fn(usize) -> bool {
    let end = Instant::now() + Duration::from_secs(seconds);
    move |_| Instant::now() < end
}

/// Allowed actions a second, after a warm-up.
pub async fn rate(client: &Client) -> Result<f64> {
    drive(CLIENTS, seconds(1), async |_| client.allow().await).await?;
    Ok(drive(CLIENTS, seconds(4), async |_| client.allow().await).await?.per_second())
}

/// The same for two gates, in short turns, since the machine's speed drifts by more than they may differ.
pub async fn rates_by_turns(clients: [&Client; 2]) -> Result<[f64; 2]> {
    let mut rates = [0.0; 2];
    for turn in 0..=TURNS {
        for (client, rate) in clients.into_iter().zip(&mut rates) {
            let sample = drive(CLIENTS, times(1000), async |_| client.allow().await).await?;
            *rate += if turn == 0 { 0.0 } else { sample.per_second() / TURNS as f64 };
        }
    }
    Ok(rates)
}

/// The median of many tries by one client, in milliseconds.
pub async fn median<T>(count: usize, work: impl AsyncFn(usize) -> Result<T>) -> Result<f64> {
    Ok(drive(1, times(count), work).await?.percentile(50))
}
