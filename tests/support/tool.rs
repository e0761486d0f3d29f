//! A tool that never deduplicates, logs all that it is sent, and misbehaves on cue.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpSocket;
use tokio::sync::watch;

use super::PATIENCE;

/// What the tool does with its next call.
#[derive(Clone, Debug)]
pub enum Move {
    /// Acts, and answers with this status.
    Act(u16),
    /// Does not act, and answers with this status.
    Decline(u16),
    /// Does not act, and answers with this status, header and body.
    Say(u16, (&'static str, &'static str), String),
    /// Does not act, and answers with exactly this.
    Send(Raw),
    /// Acts or not, and answers only once it is released.
    Hold { acts: bool },
    /// Acts, but stores this in place of what it was sent.
    Distort(&'static str),
}

/// A status, headers and a body.
#[derive(Clone, Debug)]
pub struct Raw(pub u16, pub Vec<(&'static str, &'static str)>, pub Vec<u8>);

impl Raw {
    pub fn typed(content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self(200, vec![("content-type", content_type)], body.into())
    }

    pub fn json(status: u16, body: &str) -> Self {
        Self(status, vec![("content-type", "application/json")], body.into())
    }

    pub fn with(mut self, name: &'static str, value: &'static str) -> Self {
        self.1.push((name, value));
        self
    }
}

impl IntoResponse for Raw {
    fn into_response(self) -> Response {
        let head =
            self.1.into_iter().fold(Response::builder().status(self.0), |head, (name, value)| head.header(name, value));
        head.body(self.2.into()).unwrap()
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

#[derive(Default)]
struct Shared {
    moves: Mutex<VecDeque<Move>>,
    effects: Mutex<HashMap<String, Raw>>,
    calls: watch::Sender<Vec<Call>>,
    readbacks: watch::Sender<Vec<Call>>,
    released: watch::Sender<bool>,
}

pub struct Tool {
    pub url: String,
    shared: Arc<Shared>,
    socket: Mutex<Option<TcpSocket>>,
}

impl Tool {
    /// Holds its port, and refuses connections until `open`.
    pub fn closed() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Self {
            url: format!("http://{}", socket.local_addr().unwrap()),
            shared: Arc::default(),
            socket: Mutex::new(Some(socket)),
        }
    }

    pub fn open(&self) {
        let listener = self.socket.lock().unwrap().take().unwrap().listen(1024).unwrap();
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(handle).with_state(self.shared.clone())).into_future(),
        );
    }

    pub fn will(&self, moves: impl IntoIterator<Item = Move>) {
        self.shared.moves.lock().unwrap().extend(moves);
    }

    pub fn release(&self) {
        self.shared.released.send_replace(true);
    }

    /// Makes readback find this under a key.
    pub fn show(&self, key: &str, body: &str) {
        self.show_raw(key, Raw::typed("text/plain", body));
    }

    /// The key `*` stands for any other.
    pub fn show_raw(&self, key: &str, answer: Raw) {
        self.shared.effects.lock().unwrap().insert(key.to_owned(), answer);
    }

    /// Everything but readbacks.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.borrow().clone()
    }

    pub fn readbacks(&self) -> Vec<Call> {
        self.shared.readbacks.borrow().clone()
    }

    pub async fn await_calls(&self, count: usize) {
        await_count(&self.shared.calls, count).await;
    }

    pub async fn await_readbacks(&self, count: usize) {
        await_count(&self.shared.readbacks, count).await;
    }
}

async fn await_count(log: &watch::Sender<Vec<Call>>, count: usize) {
    tokio::time::timeout(PATIENCE, log.subscribe().wait_for(|calls| calls.len() >= count)).await.unwrap().unwrap();
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = String::from_utf8_lossy(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).into_owned();
    let call = Call { method: head.method, uri: head.uri.to_string(), headers: head.headers, body };
    if !call.headers.contains_key("keyturn-fence") {
        let effects = shared.effects.lock().unwrap();
        let found = effects.get(head.uri.path().rsplit('/').next().unwrap()).or(effects.get("*")).cloned();
        shared.readbacks.send_modify(|calls| calls.push(call));
        return found.ok_or(StatusCode::NOT_FOUND).into_response();
    }
    let next = shared.moves.lock().unwrap().pop_front().unwrap_or(Move::Act(201));
    let effect = match next {
        Move::Act(_) | Move::Hold { acts: true } => Some(call.body.as_str()),
        Move::Distort(other) => Some(other),
        _ => None,
    };
    shared
        .effects
        .lock()
        .unwrap()
        .extend(effect.map(|effect| (call.header("idempotency-key").to_owned(), Raw::typed("text/plain", effect))));
    shared.calls.send_modify(|calls| calls.push(call.clone()));
    let status = |status| StatusCode::from_u16(status).unwrap();
    match next {
        Move::Act(code) => (status(code), call.body).into_response(),
        Move::Decline(code) => (status(code), r#"{"error":"no"}"#).into_response(),
        Move::Say(code, header, body) => (status(code), [header], body).into_response(),
        Move::Send(raw) => raw.into_response(),
        Move::Distort(_) => (StatusCode::CREATED, call.body).into_response(),
        Move::Hold { .. } => {
            shared.released.subscribe().wait_for(|released| *released).await.unwrap();
            (StatusCode::CREATED, call.body).into_response()
        }
    }
}
