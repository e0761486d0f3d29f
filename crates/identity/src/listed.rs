//! Whom the config in force lists.

use keyturn_config::Roster;
use keyturn_core::model::Refusal;
use keyturn_core::shared::{Entry, entry};
use keyturn_store::Store;

/// The last one whose leavers have been dealt with.
pub fn roster() -> Entry<Roster> {
    entry("rules/roster".to_owned())
}

pub(crate) async fn roster_in_force(store: &Store) -> Result<Roster, Refusal> {
    Ok(store.entry(&roster()).await?.unwrap_or_default())
}
