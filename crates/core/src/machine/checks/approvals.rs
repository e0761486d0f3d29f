//! Which approvals the action needs, and whether enough people could give them.

use super::check::{Check, Checking, Cleared};
use super::halt::Halt;
use super::quorum;
use crate::machine::context::Machine;
use crate::model::{Code, Denial, Requirement};
use crate::rules::ApprovalRule;

pub(super) const CHECK: Check =
    Check { reads: |subject| quorum::reads(subject.action.approval.iter().flat_map(|it| &it.ballots)).collect(), run };

fn run(machine: &mut Machine<'_>, checking: &mut Checking<'_>) -> Result<(), Halt> {
    let Cleared { consent, approvals } = &mut checking.cleared;
    consent.approvals.extend(machine.approvals_by_brakes()?);
    *approvals = machine.approvals_for(&consent.approvals)?;
    Ok(machine.check_quorums(approvals, &consent.approvals)?)
}

impl Machine<'_> {
    /// The rules that the action already waits on, which are never dropped, and any that are demanded now.
    pub(crate) fn approvals_for(&self, requirements: &[Requirement]) -> Result<Vec<ApprovalRule>, Denial> {
        let directory = self.world.directory;
        let current = |name: &str| directory.approvals.get(name).map(|terms| &terms.rule);
        let tightened = |rule: &ApprovalRule| rule.tightened_by(current(&rule.name).unwrap_or(rule));
        let mut rules: Vec<_> = self.action.approval_rules().map(tightened).collect();
        for Requirement { name, .. } in requirements {
            if !rules.iter().any(|rule| rule.name == *name) {
                let unknown = || Denial::new(Code::PolicyError, format!("The approval rule {name} is not defined."));
                rules.push(current(name).ok_or_else(unknown)?.clone());
            }
        }
        Ok(rules)
    }

    pub(crate) fn check_quorums(&self, rules: &[ApprovalRule], requirements: &[Requirement]) -> Result<(), Denial> {
        if let Some(rule) = rules.iter().find(|rule| !self.world.directory.can_make_quorum(rule, &self.action)) {
            let message = format!(
                "It needs approval by {} of the group {}, and too few of them may give it.",
                rule.quorum, rule.group
            );
            return Err(Denial {
                rules: Requirement::rules(requirements),
                ..Denial::new(Code::ApprovalUnreachable, message)
            });
        }
        Ok(())
    }
}
