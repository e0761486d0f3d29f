//! After a call: report how it went. Its output may hold secrets, so the gate gets only a hash of it.

use std::time::Duration;

use anyhow::Context;
use keyturn_core::canonical::text_of;
use keyturn_core::digest::Digest;
use keyturn_core::document::action_id;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::event::Event;
use crate::remote::Client;
use crate::remote::client::Refused;

/// Long enough for a restart of the gate.
const RETRY_FOR: Duration = Duration::from_secs(10);
const RETRY_EVERY: Duration = Duration::from_millis(250);

pub async fn report(client: &Client, event: &Event, ok: bool) -> anyhow::Result<()> {
    let give_up_at = Instant::now() + RETRY_FOR;
    loop {
        match report_once(client, event, ok).await {
            Err(error)
                if Instant::now() < give_up_at
                    && status(&error).is_none_or(|status| status >= 500)
                    && !error.is::<Unclaimed>() =>
            {
                tokio::time::sleep(RETRY_EVERY).await
            }
            // A call that was denied has nothing to report.
            Err(error) if !ok && (error.is::<Unclaimed>() || status(&error) == Some(409)) => return Ok(()),
            reported => return reported,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it has no action for this call; install the hook for PreToolUse too, with the same matcher")]
struct Unclaimed;

async fn report_once(client: &Client, event: &Event, ok: bool) -> anyhow::Result<()> {
    let action = claimed(client, event).await?.context(Unclaimed)?;
    let output = event.tool_response.as_ref().or(event.error.as_ref()).map_or("", |output| output.get());
    let report = json!({"ok": ok, "result": {"event": event.hook_event_name, "output_sha256": Digest::of(output), "output_bytes": output.len()}});
    client.post(&Client::action_path(&text_of(&action["id"]), "/report"), &report).await.map(drop)
}

/// The action under this call's key, or else the one that the call attached to.
async fn claimed(client: &Client, event: &Event) -> anyhow::Result<Option<Value>> {
    let me = client.get("/v1/me").await?.json()?;
    let id = action_id(&text_of(&me["deployment"]), &text_of(&me["tenant"]), &text_of(&me["name"]), &event.key());
    match client.get(&Client::action_path(&id, "?follow=true")).await {
        Err(error) if status(&error) == Some(404) => {
            let is_claimed = |action: &Value| action["state"] == "executing" || action["state"] == "in_doubt";
            Ok(event.earlier_tries(client, &[("final", "false")]).await?.into_iter().find(is_claimed))
        }
        found => found?.json().map(Some),
    }
}

fn status(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.status)
}
