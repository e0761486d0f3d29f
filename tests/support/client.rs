//! The API, as one agent or person.

use std::sync::atomic::{AtomicU64, Ordering};

use keyturn_base::digest::Digest;
use keyturn_base::keys::PrivateKey;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};

use super::{PATIENCE, Value, id, json};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    name: String,
    token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

pub fn key_of(name: &str) -> PrivateKey {
    PrivateKey::from_seed(Digest::of(name).0)
}

pub fn statement(action: &Value, person: &str, verdict: &str, note: &str) -> Value {
    json!({
        "type": "keyturn.vote.v1",
        "deployment": action["document"]["deployment"],
        "action": action["digest"],
        "decision": action["decision"]["digest"],
        "person": person,
        "verdict": verdict,
        "note": note,
        "expires_at": action["approval"]["expires_at"],
    })
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes: response.bytes().await.unwrap().into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_else(|_| panic!("{} with no JSON: {}", self.status, self.text()))
    }

    #[track_caller]
    pub fn with(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        self.json()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str) {
        let problem = self.with(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!((&problem["code"], &problem["status"]), (&json!(code), &json!(status)), "{problem}");
        assert!(problem["detail"].as_str().is_some_and(|detail| !detail.is_empty()));
    }
}

impl Client {
    pub fn new(url: &str, name: &str, token: &str) -> Self {
        let _ = keyturn_tls::provider().install_default();
        let builder =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self {
            http: builder.timeout(PATIENCE * 2).build().unwrap(),
            url: url.to_owned(),
            name: name.to_owned(),
            token: token.to_owned(),
        }
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(body)).await
    }

    pub async fn submit_text(&self, key: &str, wait: u32, body: impl Into<reqwest::Body>) -> Reply {
        Reply::to(
            self.request(Method::POST, &format!("/v1/actions?wait={wait}")).header("Idempotency-Key", key).body(body),
        )
        .await
    }

    pub async fn submit(&self, key: &str, body: &Value) -> Reply {
        self.submit_text(key, 60, body.to_string()).await
    }

    /// Submits under a new key, and gives the action once it is paused or at rest.
    pub async fn propose(&self, body: &Value) -> Value {
        self.submit(&new_key(), body).await.with(201)
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.propose(&json!({"tool": tool, "arguments": arguments})).await
    }

    pub async fn post_to(&self, action: &Value, route: &str, body: Value) -> Reply {
        self.post(&format!("/v1/actions/{}/{route}", id(action)), &body).await
    }

    pub async fn refund(&self, order: &str, amount: impl Into<Value>) -> Value {
        self.propose(&json!({"tool": "refund", "arguments": {"order": order, "amount": amount.into()}})).await
    }

    /// Does not wait for the tool.
    pub async fn start_refund(&self, order: &str, amount: u32) -> Value {
        let body = json!({"tool": "refund", "arguments": {"order": order, "amount": amount}});
        self.submit_text(&new_key(), 0, body.to_string()).await.with(201)
    }

    pub async fn now(&self, action: &Value) -> Value {
        self.get(&format!("/v1/actions/{}", id(action))).await.with(200)
    }

    /// Once it is final or in doubt.
    pub async fn at_rest(&self, action: &Value) -> Value {
        self.get(&format!("/v1/actions/{}?wait=60", id(action))).await.with(200)
    }

    /// For a change that the API offers no wait for.
    pub async fn once(&self, action: &Value, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let poll = async {
            loop {
                let now = self.get(&format!("/v1/actions/{}?wait=0.02", id(action))).await.with(200);
                if now[field] == value {
                    return now;
                }
            }
        };
        tokio::time::timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("{field} never became {value}"))
    }

    pub async fn list(&self, query: &str) -> Vec<Value> {
        self.get(&format!("/v1/actions?{query}")).await.with(200)["items"].as_array().unwrap().clone()
    }

    pub async fn events(&self, action: &Value) -> Vec<Value> {
        self.get(&format!("/v1/actions/{}/events", id(action))).await.with(200)["items"].as_array().unwrap().clone()
    }

    /// The payloads of the events of one type.
    pub async fn recorded(&self, action: &Value, kind: &str) -> Vec<Value> {
        self.events(action)
            .await
            .into_iter()
            .filter(|event| event["type"] == kind)
            .map(|event| event["payload"].clone())
            .collect()
    }

    pub async fn command(&self, action: &Value, route: &str) -> Reply {
        self.post(&format!("/v1/actions/{}/{route}", id(action)), &json!({"reason": "for the test"})).await
    }

    pub async fn cast(&self, action: &Value, statement: &Value, key: &PrivateKey) -> Reply {
        self.post(&format!("/v1/actions/{}/votes", id(action)), &signed(statement, key)).await
    }

    pub async fn approve_and_wait(&self, action: &Value, wait: &str) -> Reply {
        let vote = signed(&statement(action, &self.name, "approve", ""), &key_of(&self.name));
        self.post(&format!("/v1/actions/{}/votes?wait={wait}", id(action)), &vote).await
    }

    pub async fn vote(&self, action: &Value, verdict: &str, note: &str) -> Reply {
        self.cast(action, &statement(action, &self.name, verdict, note), &key_of(&self.name)).await
    }

    pub async fn post_signed(&self, path: &str, statement: &Value) -> Reply {
        self.post(path, &signed(statement, &key_of(&self.name))).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await
    }

    pub async fn approve(&self, action: &Value) -> Value {
        self.vote(action, "approve", "").await.with(200)
    }
}

pub fn signed(statement: &Value, key: &PrivateKey) -> Value {
    let signature = key.sign(keyturn_base::canonical::to_string(statement).as_bytes());
    json!({"statement": statement, "key": key.public(), "signature": signature})
}

fn new_key() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("key-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
