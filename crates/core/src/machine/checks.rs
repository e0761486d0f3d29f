//! The checks, in their order: schema, brakes, grant, `once_per`, signals, policy, budget.

use super::Machine;
use crate::approval::ApprovalRule;
use crate::books;
use crate::decision::{Consent, Demand, Ruled, Situation, Stop};
use crate::refusal::Refusal;
use crate::state::Code;

/// Why the checks did not all pass.
pub(super) enum Halt {
    Stop(Stop),
    AwaitSignals,
    /// The gate could not check. Nothing is committed.
    Failure(Refusal),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Failure(refusal)
    }
}

/// Every check passed. The action may run once these rules are met, and no route is closed to it.
pub(super) struct Cleared {
    pub consent: Consent,
    pub approvals: Vec<ApprovalRule>,
}

impl Machine<'_> {
    /// `submitted` has the receipts that came with the action, if this is its submission.
    pub(super) fn check(&mut self, submitted: Option<&[String]>) -> Result<Cleared, Halt> {
        let facts = self.world.case.facts().map_err(Stop::clone)?;
        if submitted.is_some() {
            self.check_kill_switch()?;
            self.check_repeats()?;
        }
        self.check_grant()?;
        self.action.screened = true;
        if let Some(veto) = self.world.books.get(&books::veto(&self.action))?.filter(|veto| veto.until > self.world.now)
        {
            let message = format!("This same call was action {}, and {}", veto.action, veto.message);
            return Err(Stop::new(Code::ApprovalRejected, message).into());
        }
        self.check_once_per(facts)?;
        self.check_signals(submitted.unwrap_or_default())?;

        let situation = self.situation();
        let ruling = self.world.case.ruling(&situation);
        self.action.ruled.get_or_insert_with(|| Ruled::new(&ruling, situation.signals, self.world.now));
        let mut consent = ruling?;
        self.check_budgets(facts)?;
        consent.approvals.extend(self.approvals_by_brakes()?);
        let approvals = self.approvals_for(&consent.approvals)?;
        self.check_quorums(&approvals, &consent.approvals)?;
        Ok(Cleared { approvals, consent })
    }

    pub(super) fn check_grant(&self) -> Result<(), Stop> {
        let action = &self.action;
        let denied = |who: String| {
            Err(Stop::new(Code::GrantDenied, format!("The {who} is not granted the tool {}.", action.tool)))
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

    pub(super) fn situation(&self) -> Situation {
        Situation::new(&self.action, self.action.signals(), self.world.directory, self.world.now)
    }

    /// The rules that the action already waits on, which are never dropped, and any that are demanded now.
    pub(super) fn approvals_for(&self, demands: &[Demand]) -> Result<Vec<ApprovalRule>, Stop> {
        let directory = self.world.directory;
        let current = |name: &str| directory.approvals.get(name).map(|terms| &terms.rule);
        let tightened = |rule: &ApprovalRule| rule.tightened_by(current(&rule.name).unwrap_or(rule));
        let mut rules: Vec<_> = self.action.approval_rules().map(tightened).collect();
        for Demand { name, .. } in demands {
            if !rules.iter().any(|rule| rule.name == *name) {
                let unknown = || Stop::new(Code::PolicyError, format!("The approval rule {name} is not defined."));
                rules.push(current(name).ok_or_else(unknown)?.clone());
            }
        }
        Ok(rules)
    }

    pub(super) fn check_quorums(&self, rules: &[ApprovalRule], demands: &[Demand]) -> Result<(), Stop> {
        if let Some(rule) = rules.iter().find(|rule| !self.world.directory.can_make_quorum(rule, &self.action)) {
            let message = format!(
                "It needs approval by {} of the group {}, and too few of them may give it.",
                rule.quorum, rule.group
            );
            return Err(Stop { rules: Demand::rules(demands), ..Stop::new(Code::ApprovalUnreachable, message) });
        }
        Ok(())
    }
}
