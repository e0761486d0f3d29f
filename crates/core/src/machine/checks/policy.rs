//! What the policy says.

use super::check::{Check, Checking};
use super::halt::Halt;
use crate::machine::context::Machine;
use crate::model::{PolicyContext, Ruled};

pub(super) const CHECK: Check = Check { reads: |_| Vec::new(), run };

fn run(machine: &mut Machine<'_>, checking: &mut Checking<'_>) -> Result<(), Halt> {
    let policy_context = machine.policy_context();
    let ruling = machine.world.evaluation.ruling(&policy_context);
    machine.action.ruled.get_or_insert_with(|| Ruled::new(&ruling, policy_context.signals, machine.world.now));
    checking.cleared.consent = ruling?;
    Ok(())
}

impl Machine<'_> {
    pub(crate) fn policy_context(&self) -> PolicyContext {
        PolicyContext::new(&self.action, self.action.signals(), self.world.directory, self.world.now)
    }
}
