//! How far the check of one record has come.

use std::collections::BTreeSet;

use keyturn_base::digest::Digest;
use keyturn_base::keys::Keyring;
use keyturn_core::model::Decision;
use serde::Deserialize;
use serde_json::Value;

use super::account::Account;
use super::tally::Votes;
use crate::failure::Failure;

pub(super) struct Audit<'a> {
    pub(crate) account: Account,
    pub(crate) keys: &'a Keyring,
    pub(crate) decided: Option<(Digest, Decision)>,
    pub(crate) votes: Votes,
    pub(crate) receipts: BTreeSet<Digest>,
    pub(crate) attempt: u64,
    /// The tool was asked about a call that a restore may have lost.
    pub(crate) is_looked_up: bool,
    pub(crate) last_check: Option<&'a Value>,
    pub(crate) issuers: Vec<String>,
}

pub(super) fn read<'a, T: Deserialize<'a>>(payload: &'a Value) -> Result<T, Failure> {
    T::deserialize(payload)
        .map_err(|error| Failure::new("keyturn.malformed", format!("its payload does not fit: {error}")))
}
