//! The checks, in their order. The schema's comes before them all.

use super::check::{Check, Checking, Cleared, Subject};
use super::halt::Halt;
use super::{approvals, brakes, facts, grant, policy, reserve, signals, veto};
use crate::machine::context::Machine;

use crate::shared::entries;

const CHECKS: &[Check] = &[
    brakes::KILL_SWITCH,
    brakes::REPEATS,
    grant::CHECK,
    veto::CHECK,
    reserve::ONCE_PER,
    signals::PUSHED,
    facts::KNOWN,
    signals::CHECK,
    facts::FRESH,
    policy::CHECK,
    reserve::BUDGETS,
    approvals::CHECK,
];

/// The entries that a deciding step may read: its own, and then those of each check.
pub(crate) fn reads_to_decide(subject: &Subject<'_>) -> Vec<String> {
    let own = [entries::rules().key, entries::restore().key, entries::pending(subject.action).key];
    own.into_iter().chain(CHECKS.iter().flat_map(|check| (check.reads)(subject))).collect()
}

impl Machine<'_> {
    /// `submitted` has the receipts that came with the action, if this is its submission.
    pub(crate) fn check(&mut self, submitted: Option<&[String]>) -> Result<Cleared, Halt> {
        self.check_document()?;
        let mut checking = Checking { submitted, cleared: Cleared::default() };
        CHECKS.iter().try_for_each(|check| (check.run)(self, &mut checking))?;
        Ok(checking.cleared)
    }
}
