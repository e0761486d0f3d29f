//! What a change of policy, people or groups does to an action that waits. One that it leaves alone is not written.

use std::collections::BTreeSet;

use crate::events::RecheckResult;
use crate::machine::context::{Machine, Progress};
use crate::model::{Approval, Code, Denial, PolicyContext, Requirement, State};

/// Who has joined which group.
pub type Newcomers = BTreeSet<(String, String)>;

impl Machine<'_> {
    /// Budgets, `once_per` and receipts are left to the arming: they may look otherwise by then.
    pub(crate) fn recheck(&mut self, newcomers: &Newcomers) -> Progress {
        if !self.action.state().is_stoppable() || self.unheeded_restore()?.is_some() || self.expire_if_overdue()? {
            return Ok(());
        }
        // Policy cannot be asked on facts that the config no longer describes.
        if self.lacks_facts() && self.action.state() == State::AwaitingApproval {
            return self.decide();
        }
        let mut requirements = match self.requirements_now(&self.policy_context()?) {
            Ok(requirements) => requirements,
            Err(denial) => return self.deny(denial),
        };
        // An action that is deferred, or awaits signals or facts, has its approvals still ahead of it.
        if matches!(self.action.state(), State::Deferred | State::AwaitingSignals)
            || self.lacks_facts()
            || self.action.code == Code::FactBusy
        {
            return Ok(());
        }
        let before = self.action.approval.clone();
        requirements.extend(self.approvals_by_brakes()?);
        self.note_who_asks(&requirements);
        self.drop_lapsed_votes()?;
        match self.needs_for(&requirements) {
            Err(denial) => return self.deny(denial),
            Ok(needs) if self.has_these_needs(&needs) => self.ask(newcomers),
            Ok(needs) => {
                if let Err(denial) = self.check_quorums(&needs, &requirements) {
                    return self.deny(denial);
                }
                self.record_recheck(RecheckResult::Tightened);
                self.ask_for_approval(&requirements, needs);
            }
        }
        self.count_standing()?;
        if self.action.approval == before {
            return Ok(());
        }
        if self.events.is_empty() {
            self.record_recheck(RecheckResult::Recounted);
        }
        if self.action.approval.as_ref().is_some_and(Approval::is_met) {
            return self.decide();
        }
        self.await_votes();
        Ok(())
    }

    fn requirements_now(&self, policy_context: &PolicyContext) -> Result<Vec<Requirement>, Denial> {
        self.check_document()?;
        self.check_grant()?;
        // Policy cannot be asked without the signals that it reads, and is asked anyway once the facts come.
        if !self.missing().is_empty() || self.lacks_facts() || self.action.code.waits_for_facts() {
            return Ok(Vec::new());
        }
        Ok(self.world.evaluation.ruling(policy_context)?.approvals)
    }

    fn ask(&mut self, newcomers: &Newcomers) {
        let Some(approval) = &mut self.action.approval else { return };
        let is_asked = |group: &str| approval.asked_needs().any(|need| need.groups().any(|asked| asked == group));
        let asked: Vec<_> = newcomers.iter().filter(|(_, group)| is_asked(group)).map(|it| it.0.clone()).collect();
        approval.joined.extend(asked);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::model::Code;
    use crate::rules::Readback;

    #[test]
    fn new_rules_can_block_a_pause_but_never_release_it() {
        let (mut rig, recheck) =
            (Rig::awaiting_approval(Readback::None), Command::Recheck { newcomers: Default::default() });
        rig.policy.ruling.as_mut().unwrap().approvals.clear();
        rig.step(recheck.clone()).unwrap();
        assert!(rig.action.state() == State::AwaitingApproval && rig.recorded.is_empty());
        rig.policy.ruling = Err(Denial::new(Code::PolicyDenied, "No."));
        rig.step(recheck).unwrap();
        assert_eq!(rig.stands(), (State::Blocked, Code::PolicyDenied));
    }
}
