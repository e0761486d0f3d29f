//! Tools that the agent runs itself.

use std::sync::Arc;

use keyturn_base::canonical;
use keyturn_base::digest::Digest;
use keyturn_core::machine::{ClaimTerms, Command, Report};
use keyturn_core::model::{Reason, Refusal, Reply, State};
use keyturn_core::rules::Caller;
use keyturn_core::shared::entries;
use keyturn_store::{Stored, clock};
use serde_json::Value;

use super::commands::Commands;
use crate::evaluate::{Evaluation, StepContext, is_name};

/// The API gives a report that knows its outcome one of these as its status. The record has none.
const DONE: u16 = 200;
const FAILED: u16 = 422;

impl Commands {
    /// Arms the action, and gives its fence.
    pub async fn claim(
        self: &Arc<Self>,
        by: &Caller,
        id: &str,
        terms: ClaimTerms,
    ) -> Result<(Arc<Stored>, String), Refusal> {
        if terms.label.as_deref().is_some_and(|label| !is_name(label)) {
            return Err(Reason::RequestInvalid.because("`label` must have 1 to 255 bytes, with no control character."));
        }
        let (mut receipts, mut facts) = (Vec::new(), None);
        if let Some(context) = self.to_be_renewed(by, id).await? {
            let (directory, tool) = (&context.evaluation.config.directory, &context.evaluation.document.tool);
            let issuers = directory.fetched_issuers_of(tool).map(str::to_owned).collect();
            receipts = self.dispatcher.fetch(&context, issuers).await.unwrap_or_default();
            facts = self.dispatcher.lookups.observe(&context).await;
        }
        let committed =
            self.committer.step_stored(id, Command::Claim { by: by.clone(), terms, receipts, facts }).await?;
        let fence = committed
            .fence
            .ok_or_else(|| Reason::ClaimClosed.because("The action was not armed, so do not run it."))?;
        Ok((committed.stored, fence))
    }

    /// The action, if this claim could arm it and needs fresh receipts or facts for that.
    async fn to_be_renewed(&self, by: &Caller, id: &str) -> Result<Option<StepContext>, Refusal> {
        let snapshot = self.live.snapshot();
        let directory = &snapshot.config.directory;
        let renews = |tool: &str| {
            directory.knowledge_of(tool).facts.is_some() || directory.fetched_issuers_of(tool).next().is_some()
        };
        if by.agent().is_none() || !directory.tools.iter().any(|(name, terms)| terms.by_agent && renews(name)) {
            return Ok(None);
        }
        let stored = self.queries.action(by, id).await?;
        let action = stored.action.clone();
        let is_granted = directory.agent_of(&action).is_some_and(|agent| agent.is_granted(&action.tool));
        if action.state() != State::AwaitingClaim || !is_granted || !renews(&action.tool) {
            return Ok(None);
        }
        let brakes = self.store.entry(&entries::brakes(&action.tenant)).await?.unwrap_or_default();
        if brakes.iter().any(|brake| brake.is_on(clock::now()) && brake.stops_calls() && brake.covers(&action)) {
            return Ok(None);
        }
        let verified = self.repo.verify(stored).await?;
        let evaluation = Arc::new(Evaluation::again(snapshot.config.clone(), verified.document.clone()));
        Ok(Some(StepContext::new(verified, evaluation, snapshot)))
    }

    /// `ok` and `ran` are as in `Report`.
    pub async fn report(
        self: &Arc<Self>,
        by: &Caller,
        id: &str,
        ok: Option<bool>,
        result: &Value,
        ran: Option<Digest>,
    ) -> Result<Arc<Stored>, Refusal> {
        let reply = Reply::new(ok.map(|ok| if ok { DONE } else { FAILED }), canonical::to_string(result).into(), false);
        self.committer.apply(id, Command::Report { by: by.clone(), report: Report { ok, reply, ran } }).await
    }
}
