//! Tools that the agent runs itself.

use std::sync::Arc;

use keyturn_base::canonical;
use keyturn_base::digest::Digest;
use keyturn_core::machine::{ClaimTerms, Command, Report};
use keyturn_core::model::{Reason, Refusal, Reply};
use keyturn_core::rules::Caller;
use keyturn_store::Stored;
use serde_json::Value;

use super::commands::Commands;
use crate::evaluate::is_name;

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
        let committed = self.committer.step_stored(id, Command::Claim { by: by.clone(), terms }).await?;
        let fence = committed
            .fence
            .ok_or_else(|| Reason::ClaimClosed.because("The action was not armed, so do not run it."))?;
        Ok((committed.stored, fence))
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
