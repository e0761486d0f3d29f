//! What the policy says.

use super::check::{Check, Checking};
use super::halt::Halt;
use super::memory;
use crate::machine::context::Machine;
use crate::model::{Denial, PolicyContext, Refusal, Ruled};

pub(super) const CHECK: Check =
    Check { reads: |subject| memory::reads_to_recall(subject.action, subject.directory), run };

fn run(machine: &mut Machine<'_>, checking: &mut Checking<'_>) -> Result<(), Halt> {
    let policy_context = machine.policy_context()?;
    let ruling = machine.world.evaluation.ruling(&policy_context);
    machine.action.ruled.get_or_insert_with(|| Ruled {
        incomplete: policy_context.task.iter().filter(|(_, it)| it.is_incomplete).map(|(set, _)| set.clone()).collect(),
        recalled: policy_context.task.into_iter().map(|(set, memory)| (set, memory.values.len())).collect(),
        ..Ruled::new(&ruling, policy_context.signals, machine.world.now)
    });
    checking.cleared.consent = ruling?;
    Ok(())
}

impl Machine<'_> {
    pub(crate) fn check_document(&self) -> Result<(), Denial> {
        self.world.evaluation.fault().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn policy_context(&self) -> Result<PolicyContext, Refusal> {
        let given = PolicyContext::new(&self.action, self.action.signals(), self.world.directory, self.world.now);
        Ok(PolicyContext { task: self.recall()?, ..given })
    }
}
