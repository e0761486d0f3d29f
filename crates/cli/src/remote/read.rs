use keyturn_base::canonical::text_of;
use serde_json::Value;

use super::Connection;

use super::pages::{Page, Paging};
use crate::output;

#[derive(clap::Args)]
pub struct List {
    /// Only what will not move by itself, with why and what can be done
    #[arg(long, conflicts_with_all = ["state", "cursor"])]
    stuck: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args, serde::Serialize)]
struct Filter {
    /// Only those with all these words in their arguments, summary or names, or whose id begins so
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[serde(rename = "q")]
    search: Option<String>,
    /// Only in this state, such as awaiting_approval or in_doubt
    #[arg(long)]
    state: Option<String>,
    /// Only calls to this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only this task's
    #[arg(long)]
    task: Option<String>,
    /// Only those created at or after this RFC 3339 time, or this date in UTC
    #[arg(long, value_name = "TIME", value_parser = rfc_3339)]
    since: Option<String>,
    /// Only those created before it
    #[arg(long, value_name = "TIME", value_parser = rfc_3339)]
    until: Option<String>,
}

fn rfc_3339(text: &str) -> Result<String, &'static str> {
    crate::arguments::time_or_date(text).map(|time| time.to_string())
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.stuck {
            return super::stuck::list(&self.connection, &self.filter, &self.paging).await;
        }
        let client = self.connection.client()?;
        let path = if self.connection.json { "/v1/actions" } else { "/v1/actions?summary=true" };
        let page = Page::fetch(&client, path, &self.filter, &self.paging).await?;
        if self.connection.json {
            output::json(serde_json::to_string(&page)?);
            return Ok(());
        }
        let row = |action: &Value| {
            let document = &action["document"];
            [
                &action["id"],
                &action["created_at"],
                &action["state"],
                &action["code"],
                &document["agent"],
                &document["tool"],
                &document["task"],
                &action["summary"],
            ]
            .map(|cell| text_of(cell).into_owned())
        };
        output::table(
            ["ID", "CREATED", "STATE", "CODE", "AGENT", "TOOL", "TASK", "SUMMARY"],
            page.actions()?.iter().map(row),
        );
        if let Some(next) = &page.next {
            note!("There are more: add --cursor {next}");
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Show {
    /// The action's id
    id: String,
    /// Wait up to this long for it to end
    #[arg(long, value_name = "SECONDS", default_value = "0")]
    wait: u32,
    #[command(flatten)]
    connection: Connection,
}

impl Show {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.client()?;
        self.connection
            .print_action(&client.get(&client.find_action(&self.id, &format!("?wait={}", self.wait)).await?).await?)
    }
}
