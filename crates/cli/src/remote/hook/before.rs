//! Before a call: submit it, wait for it to be cleared, and claim it.

use std::time::Duration;

use anyhow::bail;
use keyturn_base::canonical::text_of;
use keyturn_core::model::State;
use reqwest::Method;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::event::Event;
use crate::remote::client::{Client, Refused};

/// Kept back from a wait, for the claim and for saying why.
const LAST_STEPS: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Submission<'a> {
    tool: &'a str,
    arguments: &'a RawValue,
    task: &'a str,
}

/// `Ok` only once the gate has armed this call.
pub async fn clear(client: &Client, event: &Event, deadline: Instant) -> anyhow::Result<()> {
    let answer_by = deadline - LAST_STEPS.min((deadline - Instant::now()) / 4);
    let mut action = match earlier_try(client, event).await? {
        Some(action) => action,
        None => submit(client, event).await?,
    };
    loop {
        let (id, time_left) = (text_of(&action["id"]), answer_by - Instant::now());
        match state(&action) {
            Some(State::AwaitingClaim) => {
                let claim = client.post(&Client::action_path(&id, "/claim"), &json!({"label": event.key()})).await;
                let Err(refusal) = claim else { return Ok(()) };
                // The claim's own checks may have paused it again, as for its turn on a record.
                action = client.get(&Client::action_path(&id, "")).await?.json()?;
                let is_closed = refusal.downcast_ref::<Refused>().is_some_and(|it| it.status == 409);
                if !is_closed || time_left.is_zero() {
                    return Err(refusal);
                }
            }
            Some(state) if state.is_stoppable() || state == State::Superseded => {
                if time_left.is_zero() {
                    bail!(
                        "action {id} is {state}, at {}. {} Tell the user, and make exactly the same call again to go on waiting.",
                        text_of(&action["url"]),
                        text_of(&action["message"]).trim_end_matches(state.class().advice()).trim_end()
                    );
                }
                action = client
                    .get(&Client::action_path(&id, &format!("?follow=true&wait={}", time_left.as_secs_f64())))
                    .await?
                    .json()?;
            }
            Some(State::Executing | State::InDoubt | State::Succeeded) => {
                bail!("action {id} has been run or claimed already. Its tool must have `run = \"agent\"`.")
            }
            _ => bail!("{} ({})", text_of(&action["message"]), text_of(&action["code"])),
        }
    }
}

/// One that is still paused, or that was sent back with a note while no hook was waiting for it.
async fn earlier_try(client: &Client, event: &Event) -> anyhow::Result<Option<Value>> {
    let open = event.earlier_tries(client, &[("final", "false")]).await?;
    if let Some(paused) = open.into_iter().find(|action| state(action).is_some_and(State::is_stoppable)) {
        return Ok(Some(paused));
    }
    let returned = event.earlier_tries(client, &[("state", "returned"), ("limit", "10")]).await?;
    let Some(sent_back) = returned.into_iter().find(|action| action["code"] == "approval.revise") else {
        return Ok(None);
    };
    // Once the model has done something else, the same call is a new request.
    let later = event.actions(client, &[("since", &text_of(&sent_back["updated_at"])), ("limit", "1")]).await?;
    Ok(later.is_empty().then_some(sent_back))
}

async fn submit(client: &Client, event: &Event) -> anyhow::Result<Value> {
    let submission = Submission { tool: &event.tool_name, arguments: &event.tool_input, task: &event.session_id };
    client
        .send(
            client.request(Method::POST, "/v1/actions?wait=0").header("idempotency-key", event.key()).json(&submission),
        )
        .await?
        .json()
}

fn state(action: &Value) -> Option<State> {
    State::named(action["state"].as_str()?)
}
