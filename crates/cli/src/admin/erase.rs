use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use keyturn_config::Roster;
use keyturn_engine::Storage;
use keyturn_ledger::Matches;
use keyturn_store::clock;

use super::storage::with_existing_store;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Erase {
    /// The ids of the actions. Each takes its parents and successors along
    #[arg(value_name = "ID", group = "which")]
    ids: Vec<String>,
    /// In place of ids: every action that ended longer ago than this, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, group = "which")]
    older_than: Option<Duration>,
    /// In place of ids: every finished action that holds this text anywhere, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, group = "which")]
    matching: Option<String>,
    /// With --matching: only list them
    #[arg(long, conflicts_with_all = ["ids", "older_than"])]
    dry_run: bool,
    /// With ids or --matching: why. It goes into the ledger
    #[arg(long, default_value = "on request", conflicts_with = "older_than")]
    reason: String,
}

impl Erase {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        with_existing_store(&Roster::salvage(path)?.0, async |storage| self.erase(storage).await).await
    }

    async fn erase(self, storage: &Storage) -> anyhow::Result<()> {
        if let Some(age) = self.older_than {
            let (count, outcome) = storage.eraser.erase_before(clock::now() - age).await;
            say!("Actions erased: {count}.");
            return outcome.context("the erasure is not complete");
        }
        if let Some(text) = &self.matching {
            return report(&storage.eraser.erase_matching(text, self.reason, self.dry_run).await?, self.dry_run);
        }
        let mut ids = Vec::new();
        for id in self.ids {
            let is_plain = id.bytes().all(|it| it.is_ascii_hexdigit());
            let found = if is_plain { storage.eraser.ids_beginning(&id).await? } else { Vec::new() };
            ids.push(crate::prefix::one_of(&id, found)?.unwrap_or(id));
        }
        let erased = storage.eraser.erase(&ids, None, self.reason).await.context("the erasure is not complete")?;
        erased.iter().for_each(|id| say!("Erased {id}."));
        Ok(())
    }
}

fn report(Matches { finished, open, named, standing, damaged }: &Matches, is_dry_run: bool) -> anyhow::Result<()> {
    let (each, all) = if is_dry_run { ("Would erase", "to erase") } else { ("Erased", "erased") };
    finished.iter().for_each(|id| say!("{each} {id}."));
    open.iter().for_each(|id| say!("Still open, so not erased: {id}. Run this again once it has ended."));
    named.iter().for_each(|id| say!("The text stays in the idempotency key or the task's name of {id}."));
    standing
        .iter()
        .for_each(|id| say!("The text stays in the standing approval {id}. `keyturn standing revoke` removes it."));
    say!("Actions {all}: {}. Still open: {}.", finished.len(), open.len());
    ensure!(*damaged == 0, "actions that are damaged, and so may still hold the text: {damaged}");
    Ok(())
}
