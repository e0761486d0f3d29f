//! How far the check of one record has come.

use std::collections::BTreeSet;

use keyturn_base::digest::Digest;
use keyturn_base::keys::Keyring;
use keyturn_core::model::Decision;

use super::account::Account;
use super::tally::Votes;

pub(super) struct Audit<'a> {
    pub(crate) account: Account,
    pub(crate) keys: &'a Keyring,
    pub(crate) decided: Option<(Digest, Decision)>,
    pub(crate) votes: Votes,
    pub(crate) receipts: BTreeSet<Digest>,
    pub(crate) attempt: u32,
    /// The tool was asked about a call that a restore may have lost.
    pub(crate) is_looked_up: bool,
    pub(crate) has_last_check_passed: bool,
    pub(crate) issuers: Vec<String>,
}
