//! A part of the world that the gate looks at: one account, which calls draw on and other people change.

use std::collections::BTreeMap;

use keyturn_base::digest::Digest;
use keyturn_core::model::FactValues;

#[derive(Default)]
pub struct Account {
    /// What others than the gate have paid in and taken out.
    pub outside: i64,
    /// Counts each time that a call on it has been armed.
    pub armings: u64,
    /// For each observation, by its salt: `armings` when it looked, and whether a call was open then.
    pub looks: BTreeMap<[u8; 16], (u64, bool)>,
    /// The balance that each decision was made on.
    pub decided_on: BTreeMap<Digest, FactValues>,
}
