//! Commands on an action that is already stored.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::call::Reply;
use keyturn_core::canonical;
use keyturn_core::directory::Caller;
use keyturn_core::machine::{Command, Resolution};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::State;
use keyturn_core::vote::{Ballot, MAX_NOTE_CHARS, Vote};
use serde_json::Value;

use crate::case::Examined;
use crate::commit::{Committed, Input, Uncommitted, Work};
use crate::stored::Stored;
use crate::{Engine, busy};

/// Each round has a winner, so this many callers can race on one action.
const MAX_ROUNDS: usize = 200;

impl Engine {
    /// `vote` is what was sent, or why it is no vote. Either way a refusal is recorded.
    /// The vote that releases the call waits for its outcome, for at most `wait`.
    pub async fn vote(
        self: &Arc<Self>,
        by: &Caller,
        id: &str,
        vote: Result<Vote, Refusal>,
        wait: Duration,
    ) -> Result<Arc<Stored>, Refusal> {
        let ballot = match vote {
            Ok(vote) => {
                let enrolment = self.authority.enrolment_of(vote.proof.key_id()).await?;
                Ok(Box::new(Ballot { vote, enrolment }))
            }
            Err(refusal) => Err(refusal),
        };
        let subscription = self.waiters.subscribe(id);
        let voted = self.apply(id, Command::Vote { by: by.clone(), ballot }).await?;
        Ok(self.wait_until(voted, subscription, wait, |action| action.state != State::Executing).await)
    }

    /// `receipts` is what was sent, or why it is no list of receipts. Either way a refusal is recorded.
    pub async fn push_receipts(
        self: &Arc<Self>,
        by: &Caller,
        id: &str,
        receipts: Result<Vec<String>, Refusal>,
    ) -> Result<Arc<Stored>, Refusal> {
        self.apply(id, Command::Receipts { by: by.clone(), receipts }).await
    }

    pub async fn cancel(self: &Arc<Self>, by: &Caller, id: &str, reason: String) -> Result<Arc<Stored>, Refusal> {
        self.apply(id, Command::Cancel { by: by.clone(), reason: checked_reason(reason)? }).await
    }

    pub async fn resume(self: &Arc<Self>, by: &Caller, id: &str, reason: String) -> Result<Arc<Stored>, Refusal> {
        self.apply(id, Command::Resume { by: by.clone(), reason: checked_reason(reason)? }).await
    }

    /// `result` is what the operator found, for the agent to go on with.
    pub async fn resolve(
        self: &Arc<Self>,
        by: &Caller,
        id: &str,
        resolution: Resolution,
        reason: String,
        result: Option<Value>,
    ) -> Result<Arc<Stored>, Refusal> {
        if result.is_some() && resolution == Resolution::Absent {
            return Err(Reason::RequestInvalid.because("An effect that is absent has no `result`. Leave it out."));
        }
        let result = result.map(|body| Reply::new(200, canonical::to_string(&body).into(), false));
        self.apply(id, Command::Resolve { by: by.clone(), resolution, reason: checked_reason(reason)?, result }).await
    }

    pub(crate) async fn apply(self: &Arc<Self>, id: &str, command: Command) -> Result<Arc<Stored>, Refusal> {
        Ok(self.step_stored(id, command).await?.stored)
    }

    /// Steps the action as it is stored now, and again if another step gets in first.
    pub(crate) async fn step_stored(self: &Arc<Self>, id: &str, command: Command) -> Result<Committed, Refusal> {
        for _ in 0..MAX_ROUNDS {
            let stored = self.find(id).await?.ok_or_else(Refusal::unknown_action)?;
            if stored.erased_at.is_some() {
                return Err(self.refuse_for_erased(&stored.action, &command).await);
            }
            let trusted = self.authority.trust(stored).await?;
            let active = self.active();
            let examine = || Examined::again(active.config.clone(), trusted.document.clone());
            let case = Arc::new(crate::sparing_others(trusted.document.bytes().len(), examine));
            match self.commit(Work { trusted, case, active: active.clone() }, Input::Command(command.clone())).await {
                Ok(committed) => return Ok(committed),
                Err(Uncommitted::Refused(refusal))
                    if refusal.reason == Reason::Stale && self.has_replaced(&active).await => {}
                Err(Uncommitted::Refused(refusal)) => return Err(refusal),
                Err(Uncommitted::Conflict) => {}
            }
        }
        Err(busy("Too many requests are changing this action at once."))
    }
}

pub(crate) fn checked_reason(reason: String) -> Result<String, Refusal> {
    if reason.trim().is_empty() || reason.chars().count() > MAX_NOTE_CHARS {
        return Err(Reason::RequestInvalid
            .because(format!("Give a `reason` of 1 to {MAX_NOTE_CHARS} characters. It is recorded.")));
    }
    Ok(reason)
}
