//! Tools that the agent runs itself.

use std::sync::Arc;

use keyturn_core::call::Reply;
use keyturn_core::canonical;
use keyturn_core::directory::Caller;
use keyturn_core::machine::Command;
use keyturn_core::refusal::{Reason, Refusal};
use serde_json::Value;

use crate::{Engine, Stored};

/// A report has no status, so these stand in.
const DONE: u16 = 200;
const FAILED: u16 = 422;

impl Engine {
    /// Arms the action, and gives its fence. `declinable` says that somebody may yet decline the call, with no report.
    pub async fn claim(
        self: &Arc<Self>,
        by: &Caller,
        id: &str,
        declinable: bool,
    ) -> Result<(Arc<Stored>, String), Refusal> {
        let committed = self.step_stored(id, Command::Claim { by: by.clone(), declinable }).await?;
        let fence = committed
            .fence
            .ok_or_else(|| Reason::ClaimClosed.because("The action was not armed, so do not run it."))?;
        Ok((committed.stored, fence))
    }

    pub async fn report(
        self: &Arc<Self>,
        by: &Caller,
        id: &str,
        ok: bool,
        result: &Value,
    ) -> Result<Arc<Stored>, Refusal> {
        let reply = Reply::new(if ok { DONE } else { FAILED }, canonical::to_string(result).into(), false);
        self.apply(id, Command::Report { by: by.clone(), ok, reply }).await
    }
}
