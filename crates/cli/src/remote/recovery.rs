//! What is left to do after a restore.

use keyturn_base::canonical::{self, text_of};
use keyturn_base::text::excerpt;
use reqwest::Method;
use serde_json::Value;

use super::Connection;
use crate::output;

const ARGUMENT_CHARS: usize = 200;

#[derive(clap::Args)]
pub struct Recovery {
    /// Where the page before ended
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Recovery {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.client()?;
        let answer =
            client.send(client.request(Method::GET, "/v1/recovery").query(&[("cursor", &self.cursor)])).await?;
        if self.connection.json {
            output::json(answer.text());
        } else {
            describe(&answer.json()?);
        }
        Ok(())
    }
}

fn each(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn describe(recovery: &Value) {
    let restore = &recovery["restore"];
    if restore.is_null() {
        return say!("This database has never gone back in time.");
    }
    let from = restore["lost_from"].as_str().map_or("before".to_owned(), |from| format!("between {from} and"));
    say!("The database has gone back in time. It lacks what happened {from} {}.", text_of(&restore["noticed_at"]));
    say!("\n1. Decide these actions, with `keyturn resolve ID --effect happened` or `keyturn cancel ID`.");
    for item in each(&recovery["items"]) {
        let (action, document) = (&item["action"], &item["action"]["document"]);
        let arguments = excerpt(&canonical::to_string(&document["arguments"]), ARGUMENT_CHARS);
        let [id, state, tool, advice] =
            [&action["id"], &action["state"], &document["tool"], &item["advice"]].map(text_of);
        say!("   {id}  {state}  {tool} {arguments}\n     {advice}");
    }
    match recovery["next"].as_str() {
        Some(next) => say!("   There are more: add --cursor {next}"),
        None if each(&recovery["items"]).is_empty() => say!("   Nothing is left to decide."),
        None => {}
    }
    say!("\n2. Repeat what the lost time may have held.");
    for loss in each(&restore["may_be_lost"]) {
        say!("   {}: {}", text_of(&loss["what"]), text_of(&loss["advice"]));
    }
    say!("\n3. Lift the hold.");
    each(&recovery["brakes"]).iter().for_each(|id| say!("   keyturn brake lift {}", text_of(id)));
    if each(&recovery["brakes"]).is_empty() {
        say!("   It has been lifted.");
    }
}
