//! Commands for the gate's own host. They work on its store, whether or not it is running.

mod backup;
mod doctor;
mod email;
mod erase;
mod export;
mod gate_key;
mod invite;
mod key;
mod offboard;
mod spreadsheet;
mod token;

use anyhow::ensure;
use keyturn_config::{Config, Settings};
use keyturn_core::text::suggest;
use keyturn_engine::Access;
use keyturn_engine::identity::{Authority, Ended, PassKind};

pub use self::backup::Backup;
pub use self::doctor::Doctor;
pub use self::email::Email;
pub use self::erase::Erase;
pub use self::export::Export;
pub use self::invite::Invite;
pub use self::key::Key;
pub use self::offboard::Offboard;
pub use self::token::Token;

/// Closes the database afterwards, which leaves it as one whole file if no gate has it open.
async fn with_store(
    settings: &Settings,
    command: impl AsyncFnOnce(&Authority) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let authority = Authority::open(settings, Access::Administer).await?;
    let outcome = command(&authority).await;
    outcome.and(authority.close().await.map_err(Into::into))
}

/// For a command that would make no sense on a new database.
async fn with_existing_store(
    settings: &Settings,
    command: impl AsyncFnOnce(&Authority) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    ensure!(!settings.database.is_missing(), "there is no database at {}; check --config", settings.database);
    with_store(settings, command).await
}

fn report(ended: &Ended) {
    for key in &ended.keys {
        say!("Revoked {}.", key.key);
    }
    for pass in &ended.passes {
        match pass.kind {
            PassKind::Token => say!("Revoked the token {} of {}.", token::id(pass.sha256), pass.holder),
            PassKind::Invite => say!("Cancelled the invite of {}.", pass.issued_at),
            PassKind::Session => say!("Ended the session of {}.", pass.issued_at),
        }
    }
    for sha256 in &ended.listed_tokens {
        say!("Revoked the token {} that the config lists.", token::id(*sha256));
    }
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
