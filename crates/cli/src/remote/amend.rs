//! Changing an action's arguments.

use anyhow::Context;
use keyturn_base::canonical;
use keyturn_core::model::{AmendTerms, AmendType, BY_AMENDMENT, Verdict};
use serde_json::{Map, Value};

use super::vote::{Ballot, Reading, statement_on};

#[derive(clap::Args)]
pub struct Amend {
    #[command(flatten)]
    ballot: Ballot,
    /// An argument's new value: JSON, or plain text where it is a text now. null takes it out. It can be repeated
    #[arg(long, value_name = "ARGUMENT=VALUE", required = true)]
    set: Vec<String>,
    /// Then approve the changed action, unless it has other facts, or a new rule or finding
    #[arg(long)]
    approve: bool,
}

impl Amend {
    pub async fn run(self) -> anyhow::Result<()> {
        let reading = self.ballot.read().await?;
        let changes = self.set.iter().map(|setting| change(setting, &reading.action["document"]["arguments"]));
        let vote = statement_on(&reading.action, &reading.person, Verdict::Approve, self.ballot.note.clone())?;
        let terms = AmendTerms {
            kind: AmendType::V1,
            deployment: vote.deployment,
            person: vote.person,
            action: vote.action,
            decision: vote.decision,
            changes: changes.collect::<anyhow::Result<Map<_, _>>>()?,
            note: vote.note,
            expires_at: vote.expires_at,
        };
        let mut answer = reading.client.post(&reading.path("/amend"), &reading.signed(&terms)).await?;
        let successor = answer.json()?;
        if self.approve && successor["state"] == "awaiting_approval" && asks_nothing_new(&successor, &reading.action) {
            let voted = Reading { action: successor, ..reading }.vote(Verdict::Approve, "").await;
            answer = voted.context("the action is changed, but its successor was not approved")?;
        } else if self.approve {
            note!("The successor was not approved: it does not wait for a vote, or there is something new to read.");
        }
        self.ballot.connection.print_action(&answer)
    }
}

fn asks_nothing_new(successor: &Value, first: &Value) -> bool {
    let is_known = |list: &str| {
        let known = first["decision"][list].as_array();
        let mut all = successor["decision"][list].as_array().into_iter().flatten();
        all.all(|name| name == BY_AMENDMENT || known.is_some_and(|known| known.contains(name)))
    };
    successor["facts"] == first["facts"] && is_known("rules") && is_known("findings")
}

fn change(setting: &str, arguments: &Value) -> anyhow::Result<(String, Value)> {
    let (name, text) = setting.split_once('=').context("write each --set like amount=80")?;
    let is_text = arguments[name].is_string() || arguments[name].is_null();
    let value = match canonical::parse(text.as_bytes()) {
        Ok(value) if !arguments[name].is_string() || value.is_string() || value.is_null() => value,
        Err(error) if !is_text => return Err(error).context(format!("the value of {name} is not JSON")),
        _ => text.into(),
    };
    Ok((name.to_owned(), value))
}
