//! What the decisions on one tool rest on, besides the call itself.

use std::collections::BTreeSet;
use std::time::Duration;

use keyturn_base::digest::Digest;

#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    pub facts: Option<FactTerms>,
    /// The sets of its task that a success adds to.
    pub remembers: BTreeSet<String>,
    /// The sets that its rules name.
    pub recalls: BTreeSet<String>,
    /// A rule names `context.now`.
    pub reads_clock: bool,
}

pub(super) static NO_KNOWLEDGE: Knowledge =
    Knowledge { facts: None, remembers: BTreeSet::new(), recalls: BTreeSet::new(), reads_clock: false };

#[derive(Clone, Debug)]
pub struct FactTerms {
    /// The hash of the tables that define them.
    pub defined_by: Digest,
    /// Each with its fact. A change of these voids no vote.
    pub volatile: BTreeSet<(String, String)>,
    /// The longest that all of the lookups can take.
    pub timeout: Duration,
    /// Its cost is one of them, and so is kept from the agent.
    pub hold_the_cost: bool,
}
