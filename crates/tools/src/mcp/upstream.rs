//! An MCP server: started when it is needed, and compared with its pins before it is called.
//! A session may hold state, so each tenant has its own.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use keyturn_core::model::Answer;

use super::pin::Pin;
use super::session::{Address, Session};
use crate::client::{Backoff, Credential, Setback, Token};

/// A server need not say that it has changed, so its list is believed for no longer than this.
const LIST_LIFE: Duration = Duration::from_secs(1);

pub struct Upstream {
    pub name: String,
    pub credential: Option<String>,
    pub pins: BTreeMap<String, Pin>,
    address: Address,
    tenants: Mutex<HashMap<String, Arc<Tenancy>>>,
}

#[derive(Default)]
struct Tenancy {
    /// Held while the server is started or listed.
    checking: tokio::sync::Mutex<()>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    session: Option<Arc<Session>>,
    listed_at: Option<Instant>,
    drifted: BTreeSet<String>,
    backoff: Backoff,
}

impl Upstream {
    /// It starts nothing.
    pub fn new(name: &str, address: Address, credential: Option<String>, pins: BTreeMap<String, Pin>) -> Self {
        Self { name: name.to_owned(), credential, pins, address, tenants: Mutex::default() }
    }

    /// What the server offers now, from a session of its own that shows its errors.
    pub async fn survey(&self, credential: Option<&Arc<Credential>>) -> Result<BTreeMap<String, Pin>, Setback> {
        let token = token(credential).await?;
        let session = Session::open(&self.address, token.as_deref(), Stdio::inherit()).await?;
        let listed = session.list(token.as_deref()).await;
        session.close(token.as_deref()).await;
        Ok(listed?)
    }

    /// Starts it, or lists it again, unless that has just been done.
    pub async fn check(self: &Arc<Self>, tenant: &str, credential: Option<Arc<Credential>>) -> Result<(), Setback> {
        self.checked(tenant, credential).await.map(drop)
    }

    /// Ends every session, and returns once their programs have ended.
    pub async fn stop(&self, credential: Option<&Arc<Credential>>) {
        let sessions: Vec<_> = lock(&self.tenants).values().filter_map(|it| lock(&it.known).session.take()).collect();
        if !sessions.is_empty() {
            let token = token(credential).await.ok().flatten();
            join_all(sessions.iter().map(|session| session.close(token.as_deref()))).await;
        }
    }

    pub(super) fn has_drifted(&self, tenant: &str, tool: &str) -> bool {
        lock(&self.tenancy(tenant).known).drifted.contains(tool)
    }

    /// The server has asked for a pause, which holds for the tenant's other calls too.
    pub(super) fn keep_away(&self, tenant: &str, setback: Setback) {
        lock(&self.tenancy(tenant).known).backoff.after(&setback);
    }

    /// It goes on in a task of its own, so that a slow start outlasts the call that asked for it.
    pub(super) async fn checked(
        self: &Arc<Self>,
        tenant: &str,
        credential: Option<Arc<Credential>>,
    ) -> Result<Arc<Session>, Setback> {
        let tenancy = self.tenancy(tenant);
        if let Some(session) = tenancy.fresh()? {
            return Ok(session);
        }
        let upstream = self.clone();
        let (answer, answered) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let _alone = tenancy.checking.lock().await;
            if !answer.is_closed() {
                let _ = answer.send(upstream.refresh(&tenancy, credential).await);
            }
        });
        answered.await.map_err(|_| Setback::new("the gate is stopping"))?
    }

    fn tenancy(&self, tenant: &str) -> Arc<Tenancy> {
        lock(&self.tenants).entry(tenant.to_owned()).or_default().clone()
    }

    async fn refresh(&self, tenancy: &Tenancy, credential: Option<Arc<Credential>>) -> Result<Arc<Session>, Setback> {
        if let Some(session) = tenancy.fresh()? {
            return Ok(session);
        }
        let token = token(credential.as_ref()).await?;
        let listed = self.list(tenancy, token.as_deref()).await;
        if let (Err(Answer::Refused(reply)), Some(credential), Some(token)) = (&listed, &credential, &token)
            && reply.status == Some(401)
        {
            credential.renew(token).await;
        }
        let mut known = lock(&tenancy.known);
        let (session, listed) = known.backoff.note(listed.map_err(Setback::from))?;
        let differing = self.pins.iter().filter(|(name, pin)| listed.get(*name) != Some(pin));
        let drifted: BTreeSet<_> = differing.map(|(name, _)| name.clone()).collect();
        for tool in drifted.difference(&known.drifted) {
            tracing::error!(
                upstream = self.name,
                tool,
                "a tool differs from its pin, and is refused; review it, and run `keyturn pin`"
            );
        }
        (known.listed_at, known.drifted) = (Some(Instant::now()), drifted);
        Ok(session)
    }

    /// A session is replaced only if it is dead. A server that is busy or away for a while keeps its state.
    async fn list(
        &self,
        tenancy: &Tenancy,
        token: Option<&Token>,
    ) -> Result<(Arc<Session>, BTreeMap<String, Pin>), Answer> {
        let kept = lock(&tenancy.known).session.clone().filter(|session| !session.is_dead());
        if let Some(session) = kept {
            match session.list(token).await {
                // Many servers answer 400 to a session that they have forgotten.
                Err(Answer::Refused(reply)) if matches!(reply.status, Some(400 | 404)) => {}
                Err(_) if session.is_dead() => {}
                listed => return Ok((session, listed?)),
            }
        }
        let dead = {
            let mut known = lock(&tenancy.known);
            known.listed_at = None;
            known.session.take()
        };
        if let Some(dead) = dead {
            dead.close(token).await;
        }
        let session = Arc::new(Session::open(&self.address, token, Stdio::null()).await?);
        lock(&tenancy.known).session = Some(session.clone());
        Ok((session.clone(), session.list(token).await?))
    }
}

impl Tenancy {
    fn fresh(&self) -> Result<Option<Arc<Session>>, Setback> {
        let known = lock(&self.known);
        known.backoff.check()?;
        let is_listed = known.listed_at.is_some_and(|at| at.elapsed() < LIST_LIFE);
        Ok(known.session.clone().filter(|session| is_listed && !session.has_news() && !session.is_dead()))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) async fn token(credential: Option<&Arc<Credential>>) -> Result<Option<Arc<Token>>, Setback> {
    match credential {
        Some(credential) => credential.token().await.map(Some),
        None => Ok(None),
    }
}
