//! Brakes and revocations. Their rows are sealed as a set, so that one which is deleted or edited is missed.
//!
//! A process checks the rows whenever the seal changes, and between those times reads its own copy.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use keyturn_base::digest::Digest;
use keyturn_core::shared::RESTRICTIONS;
use serde::{Deserialize, Serialize};

use super::handle::{Tables, Verified};
use super::outgoing::{Outgoing, ROWS_AT_ONCE};
use crate::clock;
use crate::db::{Locks, Row, Statement, Transaction};
use crate::error::{Result, StoreError};

/// The seal's own key in the shared state.
pub(crate) const SEAL: &str = "seal/restrictions";

/// Entries by their keys.
pub type Restrictions = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Seal {
    /// It only rises, so that a process knows an earlier seal that has been put back.
    version: i64,
    tag: Digest,
}

/// The rows as they are, at one moment.
#[derive(PartialEq)]
pub struct StoredRestrictions {
    pub entries: Restrictions,
    seal: Option<String>,
}

fn message(version: i64, entries: &Restrictions) -> Vec<u8> {
    serde_json::json!(["keyturn.restrictions.v1", version, entries]).to_string().into()
}

/// Adds the condition for the set's rows and its seal.
fn of_the_set(statement: Statement) -> Statement {
    RESTRICTIONS.iter().fold(statement.sql(" FROM shared_state WHERE key = ?").bind(SEAL), |statement, prefix| {
        statement.sql(" OR (key >= ? AND key < ?)").bind(*prefix).bind(prefix.replace('/', "0"))
    })
}

impl StoredRestrictions {
    pub(crate) fn select() -> Statement {
        of_the_set(Statement::new("SELECT key, value"))
    }

    pub(crate) fn read(rows: &[Row]) -> Result<Self> {
        let mut entries = rows.iter().map(|row| Ok((row.text(0)?, row.text(1)?))).collect::<Result<Restrictions>>()?;
        Ok(Self { seal: entries.remove(SEAL), entries })
    }
}

impl Verified {
    pub(crate) fn get(&self, key: &str) -> Option<String> {
        self.entries.get(key).cloned()
    }
}

impl Tables {
    pub async fn stored_restrictions(&self) -> Result<StoredRestrictions> {
        StoredRestrictions::read(&self.database.read(StoredRestrictions::select()).await?)
    }

    /// Whether the gate sealed just these rows, at whatever time.
    pub fn has_sealed(&self, stored: &StoredRestrictions) -> Result<bool> {
        Ok(self.verify(stored)?.is_some())
    }

    /// Whether the rows match their seal, and this process knows of no later one.
    pub async fn restrictions_are_current(&self) -> Result<bool> {
        let known = self.known().map_or(0, |known| known.version);
        Ok(self.verify(&self.stored_restrictions().await?)?.is_some_and(|found| found.version >= known))
    }

    /// For a set that the ledger has borne out. After a restore it is older than the one that this process knew.
    pub fn forget_later_restrictions(&self) {
        *self.verified.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Replaces the whole set and seals it, unless it is no longer as it was found.
    pub async fn mend_restrictions(
        &self,
        found: &StoredRestrictions,
        mended: &Restrictions,
        outgoing: &Outgoing,
    ) -> Result<bool> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(Locks::Everything).await?;
        if StoredRestrictions::read(&transaction.read(StoredRestrictions::select()).await?)? != *found {
            transaction.roll_back().await;
            return Ok(false);
        }
        transaction.write(of_the_set(Statement::new("DELETE"))).await?;
        let seal = self.seal(mended)?;
        let rows: Vec<_> =
            mended.iter().map(|(key, value)| (key.as_str(), value.as_str())).chain([(SEAL, &*seal)]).collect();
        for rows in rows.chunks(ROWS_AT_ONCE) {
            let insert = Statement::new("INSERT INTO shared_state (key, value) VALUES ");
            transaction
                .write(insert.each(rows, |insert, (key, value)| insert.sql("(?, ?)").bind(*key).bind(*value)))
                .await?;
        }
        outgoing.write(&mut transaction).await?;
        transaction.announce_other_change();
        transaction.commit().await.map(|()| true)
    }

    /// The set under a seal that was read outside any commit. `None` if the rows do not match it.
    pub(crate) async fn restrictions_under(&self, seal: Option<&str>) -> Result<Option<Arc<Verified>>> {
        match self.known_under(seal) {
            Some(known) => Ok(Some(known)),
            None => Ok(self.verify(&self.stored_restrictions().await?)?.map(|found| self.learn(found))),
        }
    }

    /// The same inside a commit. No later set can have come meanwhile, so an earlier one does not count.
    pub(crate) async fn restrictions_in(
        &self,
        transaction: &mut Transaction<'_>,
        seal: Option<&str>,
    ) -> Result<Option<Arc<Verified>>> {
        if let Some(known) = self.known_under(seal) {
            return Ok(Some(known));
        }
        let stored = StoredRestrictions::read(&transaction.read(StoredRestrictions::select()).await?)?;
        Ok(self
            .verify(&stored)?
            .map(|found| self.learn(found))
            .filter(|newest| Some(&newest.seal) == stored.seal.as_ref()))
    }

    /// The seal of the set with these changes.
    pub(crate) fn seal_after<'a>(
        &self,
        set: Option<&Verified>,
        changes: impl Iterator<Item = (&'a String, &'a Option<String>)>,
    ) -> Result<String> {
        let unsound = || StoreError::Database("its brakes and revocations are not as the gate signed them".to_owned());
        let mut entries = Restrictions::clone(&set.ok_or_else(unsound)?.entries);
        for (key, value) in changes {
            match value {
                Some(value) => entries.insert(key.clone(), value.clone()),
                None => entries.remove(key),
            };
        }
        self.seal(&entries)
    }

    /// The time makes it later also than those that this process has not seen.
    pub(crate) fn seal(&self, entries: &Restrictions) -> Result<String> {
        let version = self.known().map_or(0, |known| known.version + 1).max(clock::now().0);
        Ok(serde_json::json!(Seal { version, tag: self.secret()?.keyed(&message(version, entries)) }).to_string())
    }

    fn verify(&self, StoredRestrictions { entries, seal }: &StoredRestrictions) -> Result<Option<Verified>> {
        let Some((text, Ok(Seal { version, tag }))) = seal.as_ref().map(|text| (text, serde_json::from_str(text)))
        else {
            return Ok(None);
        };
        let is_sealed = self.secret()?.has_keyed(&message(version, entries), tag);
        Ok(is_sealed.then(|| Verified { seal: text.clone(), version, entries: Arc::new(entries.clone()) }))
    }

    /// Gives the newest that this process knows.
    fn learn(&self, found: Verified) -> Arc<Verified> {
        let mut known = self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|known| known.version < found.version);
        known.get_or_insert_with(|| Arc::new(found)).clone()
    }

    fn known(&self) -> Option<Arc<Verified>> {
        self.verified.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn known_under(&self, seal: Option<&str>) -> Option<Arc<Verified>> {
        self.known().filter(|known| Some(known.seal.as_str()) == seal)
    }
}
