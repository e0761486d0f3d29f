//! The checks, in their order: schema, brakes, grant, `once_per`, signals, policy, budget.

use super::halt::Halt;
use super::{brakes, quorum, reserve};
use crate::machine::context::Machine;
use crate::model::{Action, Code, Consent, Denial, Evaluated, PolicyContext, Requirement, Ruled};
use crate::rules::{ApprovalRule, Directory};
use crate::shared::entries;

/// Every check passed. The action may run once these rules are met, and no route is closed to it.
pub(crate) struct Cleared {
    pub consent: Consent,
    pub approvals: Vec<ApprovalRule>,
}

/// The entries that a deciding step may read: its own, and then those of each check.
pub(crate) fn reads_to_decide(action: &Action, evaluation: &dyn Evaluated, directory: &Directory) -> Vec<String> {
    let mut keys =
        vec![entries::rules().key, entries::restore().key, entries::veto(action).key, entries::pending(action).key];
    keys.push(brakes::reads(action));
    keys.extend(quorum::reads(action.approval.iter().flat_map(|approval| &approval.ballots)));
    keys.extend(reserve::reads(action, evaluation, directory));
    keys
}

impl Machine<'_> {
    /// `submitted` has the receipts that came with the action, if this is its submission.
    pub(crate) fn check(&mut self, submitted: Option<&[String]>) -> Result<Cleared, Halt> {
        let charge = self.world.evaluation.charge().map_err(Denial::clone)?;
        if submitted.is_some() {
            self.check_kill_switch()?;
            self.check_repeats()?;
        }
        self.check_grant()?;
        self.action.screened = true;
        if let Some(veto) =
            self.world.shared.get(&entries::veto(&self.action))?.filter(|veto| veto.until > self.world.now)
        {
            let message = format!("This same call was action {}, and {}", veto.action, veto.message);
            return Err(Denial::new(Code::ApprovalRejected, message).into());
        }
        self.check_once_per(charge)?;
        self.check_signals(submitted.unwrap_or_default())?;

        let policy_context = self.policy_context();
        let ruling = self.world.evaluation.ruling(&policy_context);
        self.action.ruled.get_or_insert_with(|| Ruled::new(&ruling, policy_context.signals, self.world.now));
        let mut consent = ruling?;
        self.check_budgets(charge)?;
        consent.approvals.extend(self.approvals_by_brakes()?);
        let approvals = self.approvals_for(&consent.approvals)?;
        self.check_quorums(&approvals, &consent.approvals)?;
        Ok(Cleared { approvals, consent })
    }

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

    pub(crate) fn policy_context(&self) -> PolicyContext {
        PolicyContext::new(&self.action, self.action.signals(), self.world.directory, self.world.now)
    }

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
