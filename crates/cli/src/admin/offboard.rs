use std::path::Path;

use keyturn_config::Roster;

use super::report::report;
use super::storage::with_existing_store;

#[derive(clap::Args)]
pub struct Offboard {
    /// Their name. The config need not have it any more
    name: String,
    /// Why. It goes into the ledger
    #[arg(long)]
    reason: String,
}

impl Offboard {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        let (settings, file) = Roster::salvage(path)?;
        with_existing_store(&settings, async |storage| {
            report(&storage.identity.leavers.offboard(&file, &self.name, self.reason).await?);
            say!("{} is offboarded, and their votes on unsent actions count no more.", self.name);
            if file.people.contains_key(&self.name) {
                note!("Now take [people.{}] out of the config, and reload the gate.", self.name);
            }
            Ok(())
        })
        .await
    }
}
