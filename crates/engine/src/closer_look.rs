//! A readback for a person to read. It changes nothing, and is not recorded.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::call::Reading;
use keyturn_core::directory::Caller;
use keyturn_core::document::Document;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::State;
use keyturn_tools::{Call, Trace};
use serde_json::Value;

use crate::{Engine, busy, clock};

const LONGEST_LOOK: Duration = Duration::from_secs(20);

impl Engine {
    /// What an action in doubt asked for, and what its tool shows of it now.
    pub async fn look_closer(&self, by: &Caller, id: &str) -> Result<(Arc<Document>, Reading), Refusal> {
        let (stored, active) = (self.action(by, id).await?, self.active());
        if !active.config.directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can have an action read back."));
        }
        if stored.action.state != State::InDoubt {
            return Err(Reason::ActionNotInDoubt.because("The action is no longer in doubt."));
        }
        let trusted = self.authority.trust(stored).await?;
        let (action, tools) = (&trusted.stored.action, &active.config.tools);
        let way = tools.get(&action.tool).and_then(|tool| {
            let readback = tool.readback.as_ref()?;
            Some((readback, readback.tool().map_or(Some(tool), |name| tools.get(name))?, tool.terms.timeout))
        });
        let Some((readback, asked, timeout)) = way else { return Ok((trusted.document.clone(), Reading::UNKNOWN)) };
        let slot = self.slots.take(format!("tool/{}", action.tool));
        let _slot = slot.ok_or_else(|| busy("Too many questions to this tool are under way."))?;
        let call = Call {
            action_id: &action.id,
            arguments: &trusted.document.arguments,
            credential: active.credential(asked.credential.as_ref()),
            tenant: &action.tenant,
            trace: Trace { parent: None, state: None },
            now: clock::now(),
        };
        let fits = |arguments: &Value| asked.schema.errors(arguments).is_empty();
        let reading =
            readback.read(&asked.executor, fits, call, action.result.as_ref(), timeout.min(LONGEST_LOOK)).await;
        Ok((trusted.document.clone(), reading))
    }
}
