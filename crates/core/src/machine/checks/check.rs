//! What a check is.

use super::halt::Halt;
use crate::machine::context::Machine;
use crate::model::{Action, Consent, Evaluated, FactValues, Need};
use crate::rules::Directory;

pub(crate) struct Check {
    /// The keys of the shared state that `run` may read. It fails on any other.
    pub reads: fn(&Subject<'_>) -> Vec<String>,
    pub run: fn(&mut Machine<'_>, &mut Checking<'_>) -> Result<(), Halt>,
}

/// What is known of a step before its commit.
pub(crate) struct Subject<'a> {
    pub action: &'a Action,
    pub evaluation: &'a dyn Evaluated,
    pub directory: &'a Directory,
    /// Those that the step would decide on.
    pub facts: &'a FactValues,
    pub is_submission: bool,
}

/// What the checks are given, and what each leaves for the next.
pub(crate) struct Checking<'a> {
    /// The receipts that came with the action, if this is its submission.
    pub submitted: Option<&'a [String]>,

    pub cleared: Cleared,
}

/// Every check passed. The action may run once these rules are met, and no route is closed to it.
#[derive(Default)]
pub(crate) struct Cleared {
    pub consent: Consent,
    pub needs: Vec<Need>,
}
