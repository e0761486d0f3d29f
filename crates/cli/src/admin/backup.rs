use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use keyturn_config::{Database, Roster, Settings};

#[derive(clap::Args)]
pub struct Backup {
    /// The copy, which must not exist yet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Backup {
    pub fn run(self, path: &Path) -> anyhow::Result<()> {
        let Settings { database, signing_key, .. } = Roster::salvage(path)?.0;
        ensure!(!database.is_missing(), "there is no database at {database}, so nothing was copied");
        let Database::Sqlite(file) = &database else {
            bail!("this copies only SQLite; back {database} up with pg_dump or pg_basebackup");
        };
        let out = self.out.display();
        keyturn_store::back_up(file, &self.out)
            .with_context(|| format!("{database} cannot be copied to {out}; choose a new file"))?;
        say!("Wrote {out}. It opens only with the signing key {}, so keep that too.", signing_key.display());
        Ok(())
    }
}
