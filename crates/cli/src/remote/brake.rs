use std::io::IsTerminal;

use keyturn_base::canonical::text_of;
use keyturn_base::time::Time;
use keyturn_tools::template::encode;
use reqwest::Method;
use serde_json::{Value, json};

use super::Connection;
use super::client::Client;
use crate::output;

#[derive(clap::Args)]
pub struct Brake {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set the kill switch, a hold, or a brake that demands approval. No scope is the whole tenant
    Set {
        #[command(flatten)]
        terms: Terms,
        #[command(flatten)]
        connection: Connection,
    },
    /// List the brakes that are on
    List(Connection),
    /// Lift a brake, which lets the actions that it holds go on
    Lift {
        /// The brake's id
        id: String,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(clap::Args, serde::Serialize)]
struct Terms {
    /// Why. Agents and approvers read it
    #[arg(long)]
    reason: String,
    /// Only this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only this tool, or those that fit a pattern with *
    #[arg(long)]
    tool: Option<String>,
    /// Only this task and its descendants
    #[arg(long)]
    task: Option<String>,
    /// Demand this approval rule, in place of blocking
    #[arg(long, value_name = "NAME")]
    approval: Option<String>,
    /// Let new actions wait, in place of blocking them
    #[arg(long, conflicts_with = "approval")]
    #[serde(skip)]
    hold: bool,
    /// End by itself at this RFC 3339 time, or after a duration such as 30m
    #[arg(long, value_name = "TIME", value_parser = parse_until)]
    until: Option<Time>,
    /// Cancel the unsent actions in its scope
    #[arg(long)]
    cancel_pending: bool,
}

fn parse_until(text: &str) -> Result<Time, &'static str> {
    let after = || humantime::parse_duration(text).map(|duration| keyturn_store::now() + duration);
    text.parse()
        .or_else(|_| after())
        .map_err(|_| "write a time such as 2027-01-02T03:04:05Z, or a duration such as 30m")
}

impl Brake {
    pub async fn run(self) -> anyhow::Result<()> {
        let (Command::Set { connection, .. } | Command::List(connection) | Command::Lift { connection, .. }) =
            &self.command;
        let client = connection.client()?;
        let answer = match &self.command {
            Command::Set { terms, .. } => {
                let mut body = json!(terms);
                body["outcome"] = match (&terms.approval, terms.hold) {
                    (Some(_), _) => "REQUIRE_APPROVAL",
                    (None, true) => "HOLD",
                    (None, false) => "BLOCK",
                }
                .into();
                client.post("/v1/brakes", &body).await?
            }
            Command::List(_) => client.get("/v1/brakes").await?,
            Command::Lift { id, .. } => {
                let id = &client.whole_id(id, "/v1/brakes").await?;
                confirm_lift(&client, id).await?;
                client.send(client.request(Method::DELETE, &format!("/v1/brakes/{}", encode(id)))).await?
            }
        };
        if connection.json {
            output::json(answer.text());
            return Ok(());
        }
        let answer = answer.json()?;
        match self.command {
            Command::Set { .. } => {
                say!("The brake {} is on, for {}.", text_of(&answer["id"]), scope(&answer));
                answer["in_flight"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .for_each(|id| say!("Armed before it: {}", text_of(id)));
            }
            Command::List(_) => {
                let cell = |value: &Value| value.as_str().unwrap_or("-").to_owned();
                let row = |it: &Value| {
                    [
                        cell(&it["id"]),
                        cell(&it["outcome"]),
                        scope(it),
                        cell(&it["until"]),
                        cell(&it["set_by"]),
                        cell(&it["reason"]),
                    ]
                };
                output::table(
                    ["ID", "OUTCOME", "SCOPE", "UNTIL", "BY", "REASON"],
                    answer["items"].as_array().into_iter().flatten().map(row),
                );
            }
            Command::Lift { .. } => say!("The brake {} is lifted.", text_of(&answer["id"])),
        }
        Ok(())
    }
}

/// Lifting a restore's hold sends what nobody has decided. A person at a terminal is asked first.
async fn confirm_lift(client: &Client, id: &str) -> anyhow::Result<()> {
    // Whatever keeps this from being read also refuses the lift, in its own words.
    let Ok(recovery) = client.get("/v1/recovery").await.and_then(|answer| answer.json()) else { return Ok(()) };
    let is_its_hold = recovery["brakes"].as_array().is_some_and(|ids| ids.contains(&id.into()));
    let unasked = recovery["items"].as_array().into_iter().flatten().filter(|it| it["why"] == "no_readback").count();
    if !is_its_hold || unasked == 0 {
        return Ok(());
    }
    note!(
        "`keyturn recovery` lists actions that may have run, and whose tools cannot be asked: {unasked}. They now go on."
    );
    if std::io::stdin().is_terminal() {
        note!("Type yes to lift the hold.");
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        anyhow::ensure!(answer.trim().eq_ignore_ascii_case("yes"), "the hold stays on");
    }
    Ok(())
}

fn scope(brake: &Value) -> String {
    let parts: Vec<_> =
        ["agent", "tool", "task"].iter().filter_map(|part| Some(format!("{part} {}", brake[part].as_str()?))).collect();
    if parts.is_empty() { "the whole tenant".to_owned() } else { parts.join(", ") }
}
