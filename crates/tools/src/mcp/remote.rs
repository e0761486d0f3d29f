//! A server that speaks Streamable HTTP.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, HeaderValue, Method};
use keyturn_base::canonical;
use keyturn_core::model::Answer;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::{Instant, timeout};

use super::message::{self, Incoming, MAX_MESSAGE_BYTES, MAY_FOLLOW_WORK, Outcome, TOO_LARGE};
use super::result;
use crate::client::{Endpoint, MAX_BODY_BYTES, Response, Token, media_type, read_body};
use crate::patience;

const SESSION: &str = "mcp-session-id";
const NOTE_TIME: Duration = Duration::from_secs(2);
const USUAL_RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const NOT_MCP: &str = "its server gave no answer that is MCP";

pub struct Remote {
    endpoint: Endpoint,
    session: OnceLock<HeaderValue>,
    /// From the handshake, which the newest revision does without.
    version: OnceLock<HeaderValue>,
    is_forgotten: AtomicBool,
    has_news: Arc<AtomicBool>,
}

/// How far an event stream has come.
#[derive(Default)]
struct Position {
    last_event: Option<String>,
    pause: Option<Duration>,
}

impl Remote {
    pub fn new(endpoint: Endpoint, has_news: Arc<AtomicBool>) -> Self {
        Self { endpoint, session: OnceLock::new(), version: OnceLock::new(), is_forgotten: false.into(), has_news }
    }

    pub fn agree_on(&self, version: &str) {
        let _ = version.parse().map(|version| self.version.set(version));
    }

    /// The server no longer knows the session.
    pub fn is_dead(&self) -> bool {
        self.is_forgotten.load(Ordering::Relaxed)
    }

    pub async fn request(
        &self,
        id: u64,
        message: &Value,
        headers: HeaderMap,
        token: Option<&Token>,
        deadline: Instant,
    ) -> Result<Outcome, Answer> {
        if let Some(outcome) = patience::by(deadline, self.exchange(id, message, headers, token)).await {
            return outcome;
        }
        // With no handshake, hanging up is what cancels.
        if self.version.get().is_some() {
            self.notify(&message::cancellation(id), token).await;
        }
        Err(Answer::unanswered("it timed out"))
    }

    pub async fn notify(&self, message: &Value, token: Option<&Token>) {
        let _ = timeout(NOTE_TIME, self.send(Method::POST, message.to_string().into(), HeaderMap::new(), token)).await;
    }

    pub async fn stop(&self, token: Option<&Token>) {
        if self.session.get().is_some() && !self.is_forgotten.swap(true, Ordering::Relaxed) {
            let _ = timeout(NOTE_TIME, self.send(Method::DELETE, Bytes::new(), HeaderMap::new(), token)).await;
        }
    }

    async fn send(
        &self,
        method: Method,
        body: Bytes,
        headers: HeaderMap,
        token: Option<&Token>,
    ) -> Result<reqwest::Response, Answer> {
        let mut request = self.endpoint.request(method, body);
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        for (name, value) in [(SESSION, &self.session), ("mcp-protocol-version", &self.version)] {
            value.get().map(|value| request.headers.insert(name, value.clone()));
        }
        request.headers.extend(headers);
        self.endpoint.start(request, token).await
    }

    async fn exchange(
        &self,
        id: u64,
        message: &Value,
        headers: HeaderMap,
        token: Option<&Token>,
    ) -> Result<Outcome, Answer> {
        let mut response = self.send(Method::POST, canonical::to_string(message).into(), headers, token).await?;
        if !response.status().is_success() {
            return Err(self.failure(response, message["method"] == "tools/call", token).await);
        }
        if message["method"] == "initialize" {
            let _ = response.headers().get(SESSION).map(|session| self.session.set(session.clone()));
        }
        if media_type(response.headers()).is_some_and(|it| it.subtype() == mime::EVENT_STREAM) {
            return self.follow(id, response, token).await;
        }
        let mut body = Vec::new();
        read_body(&mut response, &mut body, MAX_MESSAGE_BYTES).await;
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(Answer::unanswered(TOO_LARGE));
        }
        self.take(id, &body, token).await.ok_or_else(|| Answer::unanswered(NOT_MCP))
    }

    /// A server may close the stream, and give the rest to a client that asks for it from its last event.
    async fn follow(&self, id: u64, mut response: reqwest::Response, token: Option<&Token>) -> Result<Outcome, Answer> {
        let (mut position, lost) =
            (Position::default(), || Answer::unanswered("its server hung up before it answered"));
        loop {
            if let Some(outcome) = self.read_events(id, response, &mut position, token).await? {
                return Ok(outcome);
            }
            let last_event = position.last_event.as_ref().and_then(|it| it.parse().ok()).ok_or_else(lost)?;
            tokio::time::sleep(position.pause.unwrap_or(USUAL_RECONNECT_PAUSE)).await;
            let headers = HeaderMap::from_iter([(http::HeaderName::from_static("last-event-id"), last_event)]);
            // Whatever goes wrong from here on, the call has arrived.
            let resumed = self.send(Method::GET, Bytes::new(), headers, token).await;
            response = resumed.ok().filter(|it| it.status().is_success()).ok_or_else(lost)?;
        }
    }

    async fn read_events(
        &self,
        id: u64,
        response: reqwest::Response,
        position: &mut Position,
        token: Option<&Token>,
    ) -> Result<Option<Outcome>, Answer> {
        let unread = std::sync::atomic::AtomicUsize::new(0);
        let chunks = stream::unfold(response, async |mut response| {
            let chunk = response.chunk().await.ok()??;
            let has_room = unread.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len() <= MAX_MESSAGE_BYTES;
            has_room.then_some((Ok::<_, std::io::Error>(chunk), response))
        });
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(chunks));
        while let Some(Ok(event)) = events.next().await {
            unread.store(0, Ordering::Relaxed);
            position.last_event = event.id.or(position.last_event.take());
            position.pause = event.retry.map(|pause| Duration::from_millis(pause.max(50))).or(position.pause);
            if let Some(outcome) = self.take(id, event.data.unwrap_or_default().as_bytes(), token).await {
                return Ok(Some(outcome));
            }
        }
        if unread.load(Ordering::Relaxed) > MAX_MESSAGE_BYTES { Err(Answer::unanswered(TOO_LARGE)) } else { Ok(None) }
    }

    /// The request's outcome, if it is among these messages.
    async fn take(&self, id: u64, bytes: &[u8], token: Option<&Token>) -> Option<Outcome> {
        for message in Incoming::read(bytes) {
            match message {
                Incoming::Response { id: answered, outcome } if answered.is_none_or(|it| it == id) => {
                    return Some(outcome);
                }
                Incoming::Question { answer } => self.notify(&answer, token).await,
                Incoming::ToolsChanged => self.has_news.store(true, Ordering::Relaxed),
                Incoming::Response { .. } | Incoming::Other => {}
            }
        }
        None
    }

    /// The server's own words stay out of each `why`, since that goes into the record.
    async fn failure(&self, mut response: reqwest::Response, is_a_call: bool, token: Option<&Token>) -> Answer {
        let (status, headers, mut body) = (response.status().as_u16(), response.headers().clone(), Vec::new());
        let is_whole = read_body(&mut response, &mut body, MAX_BODY_BYTES / 8).await;
        let response = Response::new(status, headers, body, is_whole, token);
        let error = Incoming::read(&response.reply.body).into_iter().find_map(|message| match message {
            Incoming::Response { outcome, .. } => outcome.err(),
            _ => None,
        });
        let (code, retry_after) = (error.as_ref().map(|error| error.code), response.retry_after());
        let said = error.map_or_else(|| String::from_utf8_lossy(&response.reply.body).into_owned(), |it| it.message);
        let reply = result::of_error(Some(status), code, &format!("Status {status}. {said}"), None);
        let why = format!("it answered with status {status}");
        match status {
            400 | 404 if is_a_call && code.is_some_and(|code| MAY_FOLLOW_WORK.contains(&code)) => {
                Answer::faulted(why, reply)
            }
            404 if self.session.get().is_some() => {
                self.is_forgotten.store(true, Ordering::Relaxed);
                Answer::not_taken("its server has ended the session")
            }
            429 => Answer::NotTaken { why, retry_after },
            400..=407 | 410..=417 | 421 | 426 | 431 => Answer::Refused(reply),
            300..=399 => {
                let location = response.headers.get(LOCATION).and_then(|it| self.endpoint.moved_to(it.to_str().ok()?));
                let place = location.map(|it| format!(" to {it:.200}")).unwrap_or_default();
                Answer::faulted(format!("{why}, a redirect{place}, which the gate does not follow"), reply)
            }
            _ => Answer::Faulted { why, reply, retry_after },
        }
    }
}
