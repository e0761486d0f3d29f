//! The actions that will not move without someone, each with why and what to do.

use keyturn_base::canonical::text_of;
use keyturn_core::model::Code;
use serde_json::{Value, json};

use super::Connection;
use super::client::Client;
use super::pages::{Page, Paging};
use crate::output;

/// Most urgent first.
const QUERIES: [&str; 5] =
    ["acknowledged=false", "state=in_doubt", "state=ready", "state=awaiting_signals", "state=deferred"];

pub async fn list(connection: &Connection, filter: &impl serde::Serialize, paging: &Paging) -> anyhow::Result<()> {
    let (client, mut items): (Client, Vec<Value>) = (connection.client()?, Vec::new());
    for query in QUERIES {
        let page = Page::fetch(&client, &format!("/v1/actions?{query}"), filter, paging).await?;
        if page.next.is_some() {
            note!("There are more with {query}: raise --limit, or narrow the list with --tool or --agent.");
        }
        for mut action in page.actions()? {
            if items.iter().any(|listed| listed["id"] == action["id"]) {
                continue;
            }
            action["remedy"] = remedy(&action).into();
            items.push(action);
        }
    }
    if connection.json {
        output::json(json!({"items": items}));
        return Ok(());
    }
    if items.is_empty() {
        say!("Nothing is stuck.");
    }
    for action in &items {
        let [id, state, code, why, remedy] =
            ["id", "state", "code", "message", "remedy"].map(|name| text_of(&action[name]).replace('\n', " "));
        say!("{id}  {state} ({code})  {}\n  why: {why}\n  do:  {remedy}", text_of(&action["document"]["tool"]));
    }
    Ok(())
}

fn remedy(action: &Value) -> &'static str {
    match action["code"].as_str().and_then(Code::named) {
        _ if action["alarm"] == true && action["acknowledgement"].is_null() => {
            "Find out at the tool what made the effect, set a brake if it can happen again, and `keyturn acknowledge`."
        }
        Some(Code::EffectMismatch) => {
            "Compare the effect at the tool with the action. Correct it there, or `keyturn resolve`."
        }
        Some(Code::EffectUnknown) if action["resend_held"] == true => {
            "`keyturn brake lift` sends it again under the same key. Or look its id up at the tool, and `keyturn resolve`."
        }
        Some(Code::EffectUnknown) => {
            "Look the action's id up at the tool, and then `keyturn resolve`. If it has a readback, `keyturn resume` asks now."
        }
        Some(Code::BrakeHolding) => {
            "`keyturn brake lift` lets it run, and `keyturn cancel` ends it. If it has happened already, `keyturn resolve`."
        }
        Some(Code::RestoreChecking) => {
            "Check the tool's readback. Or look its id up there, and `keyturn resolve` or `keyturn cancel`."
        }
        Some(Code::PolicyDeferred | Code::RouteClosed) => {
            "Wait for the window, release it with `keyturn resume`, or `keyturn cancel`."
        }
        Some(Code::FactBusy) => {
            "It goes on when the other action on its record ends. If that one is in doubt, `keyturn resolve` it."
        }
        Some(Code::FactChecking | Code::FactUnavailable) => {
            "Check the tool that is asked for the fact. `keyturn resume` looks now."
        }
        Some(Code::SignalMissing) => {
            "Check the issuer, or have the agent push its receipt. `keyturn resume` fetches now."
        }
        _ => "Check the tool. `keyturn resume` tries now, and `keyturn cancel` ends it.",
    }
}
