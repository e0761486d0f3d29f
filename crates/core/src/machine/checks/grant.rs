//! The agent, and each task above the action, must be granted its tool.

use super::check::Check;
use crate::machine::context::Machine;
use crate::model::{Code, Denial};

pub(super) const CHECK: Check = Check {
    reads: |_| Vec::new(),
    run: |machine, _| {
        machine.check_grant()?;
        machine.action.screened = true;
        Ok(())
    },
};

impl Machine<'_> {
    pub(crate) fn check_grant(&self) -> Result<(), Denial> {
        let action = &self.action;
        let denied = |who: String| {
            Err(Denial::new(Code::GrantDenied, format!("The {who} is not granted the tool {}.", action.tool)))
        };
        if !self.world.directory.agent_of(action).is_some_and(|agent| agent.is_granted(&action.tool)) {
            return denied(format!("agent {}", action.agent));
        }
        action
            .lineage
            .iter()
            .find(|task| !task.is_granted(&action.tool))
            .map_or(Ok(()), |task| denied(format!("task {}", task.id)))
    }
}
