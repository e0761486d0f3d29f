//! One session with a server: its handshake, its list of tools, and requests in whichever revision it speaks.

use std::collections::{BTreeMap, HashSet};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use http::HeaderMap;
use keyturn_core::model::Answer;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::message::{Outcome, notification};
use super::pin::Pin;
use super::remote::Remote;
use super::routing;
use super::stdio::Program;
use crate::client::{Endpoint, Token};
use crate::process::Launcher;

/// The last revision with a handshake, and the first without.
const WITH_HANDSHAKE: &str = "2025-11-25";
const WITHOUT_HANDSHAKE: &str = "2026-07-28";
/// A first `npx` has a package to download.
const START_TIME: Duration = Duration::from_secs(120);
const LIST_TIME: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 1000;

pub enum Address {
    Command(Vec<String>, Launcher),
    Url(Endpoint),
}

pub struct Session {
    channel: Channel,
    has_handshake: bool,
    next_id: AtomicU64,
    has_news: Arc<AtomicBool>,
}

enum Channel {
    Program(Program),
    Remote(Remote),
}

impl Session {
    /// The handshake is tried first: some servers end at a request that they do not know.
    /// `errors` is where a command's standard error goes.
    pub async fn open(address: &Address, token: Option<&Token>, errors: Stdio) -> Result<Self, Answer> {
        let (has_news, deadline) = (Arc::<AtomicBool>::default(), Instant::now() + START_TIME);
        let channel = match address {
            Address::Command(argv, launcher) => {
                Channel::Program(Program::start(argv, launcher, errors, has_news.clone()).map_err(Answer::not_taken)?)
            }
            Address::Url(endpoint) => Channel::Remote(Remote::new(endpoint.clone(), has_news.clone())),
        };
        let mut session = Self { channel, has_handshake: true, next_id: 1.into(), has_news };
        let offer = json!({"protocolVersion": WITH_HANDSHAKE, "capabilities": {}, "clientInfo": client()});
        let refusal = match session.request("initialize", offer, &Value::Null, token, deadline).await {
            Ok(Ok(result)) => {
                let result: Value = serde_json::from_str(result.get()).unwrap_or_default();
                session.confirm(result["protocolVersion"].as_str().unwrap_or(WITH_HANDSHAKE), token).await;
                return Ok(session);
            }
            Ok(Err(error)) => Answer::not_taken(format!("its server refused the handshake with error {}", error.code)),
            Err(Answer::Refused(reply)) if matches!(reply.status, Some(400 | 404 | 405)) => Answer::Refused(reply),
            Err(answer) => return Err(answer),
        };
        session.has_handshake = false;
        let discovered = session.ask("server/discover", json!({}), token, Instant::now() + LIST_TIME).await;
        discovered.map(|_| session).map_err(|_| refusal)
    }

    async fn confirm(&self, version: &str, token: Option<&Token>) {
        let initialized = notification("notifications/initialized", json!({}));
        match &self.channel {
            Channel::Program(program) => program.notify(&initialized),
            Channel::Remote(remote) => {
                remote.agree_on(version);
                remote.notify(&initialized, token).await;
            }
        }
    }

    /// `schema` is that of the tool that is called, if one is.
    pub async fn request(
        &self,
        method: &str,
        mut parameters: Value,
        schema: &Value,
        token: Option<&Token>,
        deadline: Instant,
    ) -> Result<Outcome, Answer> {
        let (id, mut headers) = (self.next_id.fetch_add(1, Ordering::Relaxed), HeaderMap::new());
        if !self.has_handshake {
            for (key, value) in [
                ("protocolVersion", json!(WITHOUT_HANDSHAKE)),
                ("clientCapabilities", json!({})),
                ("clientInfo", client()),
            ] {
                parameters["_meta"][format!("io.modelcontextprotocol/{key}")] = value;
            }
            headers = routing::headers(WITHOUT_HANDSHAKE, method, &parameters, schema);
        }
        let mut message = json!({"jsonrpc": "2.0", "id": id, "method": method});
        message["params"] = parameters;
        match &self.channel {
            Channel::Program(program) => program.request(id, &message, deadline).await,
            Channel::Remote(remote) => remote.request(id, &message, headers, token, deadline).await,
        }
    }

    async fn ask(
        &self,
        method: &str,
        parameters: Value,
        token: Option<&Token>,
        deadline: Instant,
    ) -> Result<Value, Answer> {
        let outcome = self.request(method, parameters, &Value::Null, token, deadline).await?;
        let result = outcome
            .map_err(|error| Answer::not_taken(format!("its server answered {method} with error {}", error.code)))?;
        serde_json::from_str(result.get())
            .map_err(|_| Answer::not_taken(format!("its answer to {method} nests too deep")))
    }

    pub async fn list(&self, token: Option<&Token>) -> Result<BTreeMap<String, Pin>, Answer> {
        self.has_news.store(false, Ordering::Relaxed);
        let (mut tools, mut cursors, deadline) = (Vec::new(), HashSet::new(), Instant::now() + LIST_TIME);
        let mut parameters = json!({});
        while cursors.len() < MAX_PAGES {
            let page = self.ask("tools/list", parameters, token, deadline).await?;
            let listed =
                page["tools"].as_array().ok_or_else(|| Answer::not_taken("its server's list has no `tools`"))?;
            tools.extend(listed.iter().filter_map(Pin::of_listed));
            let cursor = &page["nextCursor"];
            if cursor.is_null() || cursor == "" || !cursors.insert(cursor.to_string()) {
                // A name that had to be changed gives way to the tool that has it by right.
                tools.sort_by_key(|(_, pin)| pin.name.is_none());
                return Ok(tools.into_iter().collect());
            }
            parameters = json!({"cursor": cursor});
        }
        Err(Answer::not_taken("its server's list of tools has no end"))
    }

    /// Whether the server has said that its tools changed since they were last listed.
    pub fn has_news(&self) -> bool {
        self.has_news.load(Ordering::Relaxed)
    }

    pub fn is_dead(&self) -> bool {
        match &self.channel {
            Channel::Program(program) => program.is_dead(),
            Channel::Remote(remote) => remote.is_dead(),
        }
    }

    pub async fn close(&self, token: Option<&Token>) {
        match &self.channel {
            Channel::Program(program) => program.stop().await,
            Channel::Remote(remote) => remote.stop(token).await,
        }
    }
}

fn client() -> Value {
    json!({"name": "keyturn", "version": env!("CARGO_PKG_VERSION")})
}
