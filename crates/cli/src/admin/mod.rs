//! Commands for the gate's own host. They work on its store, whether or not it is running.

mod backup;
mod doctor;
mod email;
mod erase;
mod export;
mod invite;
mod key;
mod spreadsheet;
mod token;

use std::path::Path;

use anyhow::ensure;
use keyturn_config::Config;
use keyturn_core::text::suggest;
use keyturn_engine::Access;
use keyturn_engine::identity::Authority;

pub use self::backup::Backup;
pub use self::doctor::Doctor;
pub use self::email::Email;
pub use self::erase::Erase;
pub use self::export::Export;
pub use self::invite::Invite;
pub use self::key::Key;
pub use self::token::Token;

async fn open(path: &Path) -> anyhow::Result<(Config, Authority)> {
    let config = Config::load(path)?;
    let authority = Authority::open(&config.settings, Access::Administer).await?;
    Ok((config, authority))
}

/// For a command that would make no sense on a new database.
async fn open_existing(path: &Path) -> anyhow::Result<(Config, Authority)> {
    let database = Config::load(path)?.settings.database;
    ensure!(!database.is_missing(), "there is no database at {database}; check --config");
    open(path).await
}

fn require_person(config: &Config, name: &str) -> anyhow::Result<()> {
    let people = &config.directory.people;
    ensure!(
        people.contains_key(name),
        "the config has no person `{name}`; {}",
        suggest(name, people.keys().map(String::as_str))
    );
    Ok(())
}
