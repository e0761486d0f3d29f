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
    /// Acts or not, and answers only once it is released.
    Hold { acts: bool },
    /// Acts, but stores this in place of what it was sent.
    Distort(&'static str),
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
    effects: Mutex<HashMap<String, String>>,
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
        self.shared.effects.lock().unwrap().insert(key.to_owned(), body.to_owned());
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
        let found = shared.effects.lock().unwrap().get(head.uri.path().rsplit('/').next().unwrap()).cloned();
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
        .extend(effect.map(|effect| (call.header("idempotency-key").to_owned(), effect.to_owned())));
    shared.calls.send_modify(|calls| calls.push(call.clone()));
    let status = |status| StatusCode::from_u16(status).unwrap();
    match next {
        Move::Act(code) => (status(code), call.body).into_response(),
        Move::Decline(code) => (status(code), r#"{"error":"no"}"#).into_response(),
        Move::Say(code, header, body) => (status(code), [header], body).into_response(),
        Move::Distort(_) => (StatusCode::CREATED, call.body).into_response(),
        Move::Hold { .. } => {
            shared.released.subscribe().wait_for(|released| *released).await.unwrap();
            (StatusCode::CREATED, call.body).into_response()
        }
    }
}
