//! Claude Code's hook. It only ever narrows: it denies, or else says nothing and leaves the call to Claude Code.

mod after;
mod before;
mod event;

use std::time::Duration;

use anyhow::{Context, anyhow};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout_at};

use self::event::{Event, Moment};
use super::Address;
use crate::output;

const MAX_EVENT_BYTES: u64 = 64 << 20;
/// The one exit code by which Claude Code blocks a call. It goes on after any other.
const DENY: i32 = 2;

#[derive(clap::Subcommand)]
pub enum Hook {
    /// Read a Claude Code hook event from standard input. It denies the call on any error
    ClaudeCode(ClaudeCode),
}

#[derive(clap::Args)]
pub struct ClaudeCode {
    #[command(flatten)]
    address: Address,
    /// Deny after this long. Keep it below the hook's `timeout` in Claude Code's settings
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = humantime::parse_duration)]
    deadline: Duration,
}

impl Hook {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::ClaudeCode(ClaudeCode { address, deadline }) = self;
        let (deadline, late) = (Instant::now() + deadline, |_| anyhow!("the gate did not answer in time"));
        let event = timeout_at(deadline, read_event())
            .await
            .unwrap_or_else(|_| Err(anyhow!("the hook event did not arrive in time")));
        let event = event.unwrap_or_else(|error| deny(&error));
        match event.moment() {
            Some(Moment::Before) => {
                let cleared =
                    timeout_at(deadline, async { before::clear(&address.client()?, &event, deadline).await }).await;
                cleared.map_err(late).flatten().map_err(|error| deny(&error))
            }
            Some(Moment::After { ok }) => {
                let reported = timeout_at(deadline, after::report(&address.client()?, &event, ok)).await;
                reported.map_err(late).flatten().context("Keyturn was not told how the call went")
            }
            None => deny(&anyhow!(
                "the hook is for PreToolUse, PostToolUse, PostToolUseFailure and PermissionDenied; remove it from {}",
                event.hook_event_name
            )),
        }
    }
}

async fn read_event() -> anyhow::Result<Event> {
    let mut text = String::new();
    let read = async {
        tokio::io::stdin().take(MAX_EVENT_BYTES).read_to_string(&mut text).await?;
        anyhow::Ok(serde_json::from_str(keyturn_base::text::without_bom(&text))?)
    };
    read.await.context("the hook event cannot be read")
}

/// Ends the process at once, since a read of standard input that hangs would keep the runtime from stopping.
fn deny(error: &anyhow::Error) -> ! {
    let reason = format!("Keyturn did not clear this call: {error:#}");
    output::json(
        json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}}),
    );
    note!("{reason}");
    std::process::exit(DENY)
}
