use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use keyturn_engine::clock;

#[derive(clap::Args)]
pub struct Erase {
    /// The ids of the actions
    #[arg(value_name = "ID", required_unless_present = "older_than", conflicts_with = "older_than")]
    ids: Vec<String>,
    /// In place of ids: every action that ended longer ago than this, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// With ids: why. It goes into the ledger
    #[arg(long, default_value = "on request", conflicts_with = "older_than")]
    reason: String,
}

impl Erase {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        let (_, authority) = super::open_existing(path).await?;
        if let Some(age) = self.older_than {
            say!("Actions erased: {}.", authority.erase_before(clock::now() - age).await?);
        }
        for id in &self.ids {
            authority.erase(id, None, &self.reason).await.with_context(|| format!("{id} was not erased"))?;
            say!("Erased {id}.");
        }
        Ok(())
    }
}
