//! An MCP server: started when it is needed, and compared with its pins before it is called.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use keyturn_core::canonical;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::connection::{Address, Connection};
use crate::credential::{Credential, Token};

/// A server need not say that it has changed, so its list is believed for no longer than this.
const LIST_LIFE: Duration = Duration::from_secs(1);

/// All of a tool that reaches a model, or shapes a call.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub description: Option<String>,
    pub schema: Value,
}

impl From<rmcp::model::Tool> for Pin {
    fn from(tool: rmcp::model::Tool) -> Self {
        Self { schema: tool.schema_as_json_value(), description: tool.description.map(Into::into) }
    }
}

impl PartialEq for Pin {
    fn eq(&self, other: &Self) -> bool {
        canonical::equal(&json!(self), &json!(other))
    }
}

pub struct Upstream {
    pub name: String,
    pub credential: Option<String>,
    pub pins: BTreeMap<String, Pin>,
    address: Address,
    /// Held while it is started or listed.
    checking: tokio::sync::Mutex<()>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// With the time of its last listing.
    connection: Option<(Arc<Connection>, Instant)>,
    drifted: BTreeSet<String>,
}

impl Upstream {
    /// It starts nothing.
    pub fn new(name: &str, address: Address, credential: Option<String>, pins: BTreeMap<String, Pin>) -> Self {
        Self { name: name.to_owned(), credential, pins, address, checking: Default::default(), known: Mutex::default() }
    }

    /// What the server offers now, from a session of its own that shows its errors.
    pub async fn survey(&self, credential: Option<&Arc<Credential>>) -> Result<BTreeMap<String, Pin>, String> {
        Connection::open(&self.address, token(credential).await?, Stdio::inherit).await?.list().await
    }

    /// Starts it, or lists it again, unless that has just been done.
    pub async fn check(self: &Arc<Self>, credential: Option<Arc<Credential>>) -> Result<(), String> {
        self.checked(credential).await.map(drop)
    }

    pub(super) fn has_drifted(&self, tool: &str) -> bool {
        self.known().drifted.contains(tool)
    }

    /// It goes on in a task of its own, so that a slow start outlasts the call that asked for it.
    pub(super) async fn checked(
        self: &Arc<Self>,
        credential: Option<Arc<Credential>>,
    ) -> Result<Arc<Connection>, String> {
        if let Some(connection) = self.fresh() {
            return Ok(connection);
        }
        let upstream = self.clone();
        let (answer, answered) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let _alone = upstream.checking.lock().await;
            if !answer.is_closed() {
                let _ = answer.send(upstream.refresh(credential).await);
            }
        });
        answered.await.map_err(|_| "the gate is stopping")?
    }

    /// The next call gets a new session. This one ends, process and all, with the last call that it holds.
    pub(super) fn retire(&self, connection: &Arc<Connection>) {
        self.known().connection.take_if(|(current, _)| Arc::ptr_eq(current, connection));
    }

    fn fresh(&self) -> Option<Arc<Connection>> {
        let (connection, listed_at) = self.known().connection.clone()?;
        (listed_at.elapsed() < LIST_LIFE && !connection.has_news() && !connection.peer().is_transport_closed())
            .then_some(connection)
    }

    async fn refresh(&self, credential: Option<Arc<Credential>>) -> Result<Arc<Connection>, String> {
        if let Some(connection) = self.fresh() {
            return Ok(connection);
        }
        let token = token(credential.as_ref()).await?;
        let has_this_token =
            |it: &Arc<Connection>| it.token.as_ref().map(Arc::as_ptr) == token.as_ref().map(Arc::as_ptr);
        let kept = self.known().connection.take().map(|(connection, _)| connection).filter(has_this_token);
        if let Some(connection) = kept
            && let Ok(listed) = connection.list().await
        {
            return Ok(self.compare(connection, &listed));
        }
        let opened = async {
            let connection = Connection::open(&self.address, token.clone(), Stdio::null).await?;
            connection.list().await.map(|listed| self.compare(Arc::new(connection), &listed))
        };
        let opened = opened.await;
        if let (Err(_), Some(credential), Some(token)) = (&opened, &credential, &token) {
            credential.renew(token).await;
        }
        opened
    }

    fn compare(&self, connection: Arc<Connection>, listed: &BTreeMap<String, Pin>) -> Arc<Connection> {
        let drifted: BTreeSet<_> = self
            .pins
            .iter()
            .filter(|(name, pin)| listed.get(*name) != Some(pin))
            .map(|(name, _)| name.clone())
            .collect();
        let mut known = self.known();
        for tool in drifted.difference(&known.drifted) {
            tracing::error!(
                upstream = self.name,
                tool,
                "a tool differs from its pin, and is refused; review it, and run `keyturn pin`"
            );
        }
        *known = Known { connection: Some((connection.clone(), Instant::now())), drifted };
        connection
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn token(credential: Option<&Arc<Credential>>) -> Result<Option<Arc<Token>>, String> {
    match credential {
        Some(credential) => credential.token().await.map(Some),
        None => Ok(None),
    }
}
