//! Opening the database for one command.

use anyhow::ensure;
use keyturn_config::Settings;
use keyturn_engine::Storage;
use keyturn_store::Access;

/// Closes the database afterwards, which leaves it as one whole file if no gate has it open.
pub(super) async fn with_store(
    settings: &Settings,
    command: impl AsyncFnOnce(&Storage) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let storage = Storage::open(settings, Access::Administer).await?;
    let outcome = command(&storage).await;
    outcome.and(storage.close().await.map_err(Into::into))
}

/// For a command that would make no sense on a new database.
pub(super) async fn with_existing_store(
    settings: &Settings,
    command: impl AsyncFnOnce(&Storage) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    ensure!(!settings.database.is_missing(), "there is no database at {}; check --config", settings.database);
    with_store(settings, command).await
}
