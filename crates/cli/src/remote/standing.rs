//! Listing and revoking standing approvals.

use keyturn_base::canonical::{self, text_of};
use keyturn_tools::template::encode;
use reqwest::Method;
use serde_json::Value;

use super::Connection;
use crate::output;

const PATH: &str = "/v1/standing";

#[derive(clap::Args)]
pub struct Revoke {
    /// The standing approval's id
    id: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
pub enum Standing {
    /// List those in force: your own, or for an operator or an auditor all
    List(List),
    /// End one now
    Revoke(Revoke),
}

impl Standing {
    pub async fn run(self) -> anyhow::Result<()> {
        let (Self::List(List { connection }) | Self::Revoke(Revoke { connection, .. })) = &self;
        let client = connection.client()?;
        let answer = match &self {
            Self::List(_) => client.get(PATH).await?,
            Self::Revoke(Revoke { id, .. }) => {
                let path = format!("{PATH}/{}", encode(&client.whole_id(id, PATH).await?));
                client.send(client.request(Method::DELETE, &path)).await?
            }
        };
        match &self {
            _ if connection.json => output::json(answer.text()),
            Self::List(_) => {
                let heading = ["ID", "PERSON", "AGENT", "TOOL", "TASK", "USES", "COST", "EXPIRES", "RULES", "SAME"];
                output::table(heading, answer.json()?["items"].as_array().into_iter().flatten().map(row));
            }
            Self::Revoke(_) => say!("The standing approval {} is revoked.", text_of(&answer.json()?["id"])),
        }
        Ok(())
    }
}

fn row(item: &Value) -> [String; 10] {
    let cell = |name: &str| if item[name].is_null() { "any".to_owned() } else { text_of(&item[name]).into_owned() };
    let of = |used: &str, limit: &str| format!("{} of {}", cell(used), cell(limit));
    let rules: Vec<_> = item["rules"].as_array().into_iter().flatten().map(text_of).collect();
    [
        cell("id"),
        cell("person"),
        cell("agent"),
        cell("tool"),
        cell("task"),
        of("uses", "max_uses"),
        of("spent", "max_cost"),
        cell("expires_at"),
        rules.join(",").replace('\n', " "),
        canonical::to_string(&item["same"]),
    ]
}
