use std::path::PathBuf;

use anyhow::{Context, ensure};
use keyturn_base::digest::Digest;
use keyturn_base::keys::PrivateKey;
use keyturn_core::model::{Statement, StatementType, Verdict, Vote};
use keyturn_identity::key_file;
use serde_json::Value;

use super::Connection;
use super::client::Client;

#[derive(clap::Args)]
pub struct Ballot {
    /// The action's id
    id: String,
    /// Your private key, from `keyturn key generate`
    #[arg(long, env = "KEYTURN_KEY", value_name = "FILE")]
    key: PathBuf,
    /// A note, which is recorded. After a rejection the agent reads it
    #[arg(long, default_value = "")]
    note: String,
    /// Sign only if the document has this digest, as `keyturn show` printed it
    #[arg(long)]
    digest: Option<Digest>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Reject {
    #[command(flatten)]
    ballot: Ballot,
    /// Send it back for a safer plan, in place of forbidding it
    #[arg(long)]
    revise: bool,
}

impl Reject {
    pub async fn run(self) -> anyhow::Result<()> {
        self.ballot.cast(if self.revise { Verdict::Revise } else { Verdict::Reject }).await
    }
}

impl Ballot {
    pub async fn cast(self, verdict: Verdict) -> anyhow::Result<()> {
        let key =
            key_file::read(&self.key).with_context(|| format!("the key {} cannot be used", self.key.display()))?;
        let client = self.connection.client()?;
        let me = client.get("/v1/me").await?.json()?;
        let action = client.get(&Client::action_path(&self.id, "")).await?.json()?;
        let vote = signed_vote(&action, me["name"].as_str().unwrap_or_default(), verdict, self.note, &key)?;
        let digest = vote.statement.action;
        ensure!(
            self.digest.is_none_or(|pinned| pinned == digest),
            "the document's digest is {digest}, so nothing was signed"
        );
        self.connection.print_action(&client.post(&Client::action_path(&self.id, "/votes"), &vote).await?)
    }
}

/// Signs the hash of the document itself, not the digest that the gate says it has.
pub fn signed_vote(
    action: &Value,
    person: &str,
    verdict: Verdict,
    note: String,
    key: &PrivateKey,
) -> anyhow::Result<Vote> {
    let statement = || {
        Some(Statement {
            kind: StatementType::V1,
            deployment: action["document"]["deployment"].as_str()?.to_owned(),
            action: Digest::of_json(&action["document"]),
            decision: action["decision"]["digest"].as_str()?.parse().ok()?,
            person: person.to_owned(),
            verdict,
            note,
            expires_at: action["approval"]["expires_at"].as_str()?.to_owned(),
        })
    };
    Ok(statement()
        .with_context(|| format!("the action is {}, and has not asked for approval", action["state"]))?
        .sign(key))
}
