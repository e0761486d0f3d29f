use std::path::PathBuf;

use anyhow::{Context, ensure};
use keyturn_base::canonical;
use keyturn_base::digest::Digest;
use keyturn_base::keys::PrivateKey;
use keyturn_core::model::{Statement, StatementType, Verdict, Vote};
use keyturn_identity::key_file;
use serde_json::{Value, json};

use super::Connection;
use super::client::{Answer, Client};

#[derive(clap::Args)]
pub struct Ballot {
    /// The action's id
    id: String,
    /// Your private key, from `keyturn key generate`
    #[arg(long, env = "KEYTURN_KEY", value_name = "FILE")]
    key: PathBuf,
    /// A note, which is recorded. After a rejection or a change the agent reads it
    #[arg(long, default_value = "")]
    pub(super) note: String,
    /// Sign only if the document has this digest, as `keyturn show` printed it
    #[arg(long)]
    digest: Option<Digest>,
    #[command(flatten)]
    pub(super) connection: Connection,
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

/// An action, as it was read for signing.
pub(super) struct Reading {
    pub client: Client,
    pub key: PrivateKey,
    pub person: String,
    pub action: Value,
}

impl Reading {
    pub fn path(&self, rest: &str) -> String {
        Client::action_path(self.action["id"].as_str().unwrap_or_default(), rest)
    }

    pub async fn vote(&self, verdict: Verdict, note: &str) -> anyhow::Result<Answer> {
        self.client
            .post(&self.path("/votes"), &signed_vote(&self.action, &self.person, verdict, note.to_owned(), &self.key)?)
            .await
    }

    /// The body that a standing approval or an amendment is posted in.
    pub fn signed(&self, statement: &impl serde::Serialize) -> Value {
        let signature = self.key.sign(canonical::to_string(&json!(statement)).as_bytes());
        json!({"statement": statement, "key": self.key.public(), "signature": signature})
    }
}

impl Ballot {
    pub(super) async fn read(&self) -> anyhow::Result<Reading> {
        let key =
            key_file::read(&self.key).with_context(|| format!("the key {} cannot be used", self.key.display()))?;
        let client = self.connection.client()?;
        let person = client.get("/v1/me").await?.json()?["name"].as_str().unwrap_or_default().to_owned();
        let action = client.get(&client.find_action(&self.id, "").await?).await?.json()?;
        let digest = Digest::of_json(&action["document"]);
        ensure!(
            self.digest.is_none_or(|pinned| pinned == digest),
            "the document's digest is {digest}, so nothing was signed"
        );
        Ok(Reading { client, key, person, action })
    }

    pub(super) async fn cast(self, verdict: Verdict) -> anyhow::Result<()> {
        self.connection.print_action(&self.read().await?.vote(verdict, &self.note).await?)
    }
}

pub fn signed_vote(
    action: &Value,
    person: &str,
    verdict: Verdict,
    note: String,
    key: &PrivateKey,
) -> anyhow::Result<Vote> {
    Ok(statement_on(action, person, verdict, note)?.sign(key))
}

/// It has the hash of the document itself, not the digest that the gate says it has.
pub(super) fn statement_on(action: &Value, person: &str, verdict: Verdict, note: String) -> anyhow::Result<Statement> {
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
    statement().with_context(|| format!("the action is {}, and has not asked for approval", action["state"]))
}
