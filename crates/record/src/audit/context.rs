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
    /// It was looked up or fell in doubt, as after a restore, so it may be read back though it was never armed.
    pub(crate) may_have_lost_a_call: bool,
    pub(crate) has_last_check_passed: bool,
    pub(crate) issuers: Vec<String>,
}
