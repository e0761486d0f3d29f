use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use keyturn_config::{Config, Database};

#[derive(clap::Args)]
pub struct Backup {
    /// The copy, which must not exist yet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Backup {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        let database = Config::load(path)?.settings.database;
        ensure!(!database.is_missing(), "there is no database at {database}, so nothing was copied");
        ensure!(
            matches!(database, Database::Sqlite(_)),
            "this copies only SQLite; back {database} up with pg_dump or pg_basebackup"
        );
        let (config, authority) = super::open(path).await?;
        let out = self.out.display();
        authority.back_up(&self.out).await.with_context(|| format!("{out} cannot be written; choose a new file"))?;
        say!(
            "Wrote {out}. It opens only with the signing key {}, so keep that too.",
            config.settings.signing_key.display()
        );
        Ok(())
    }
}
