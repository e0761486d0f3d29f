//! The checks, in their order: at submission, and again before every arming.

use serde_json::json;

use super::{Machine, Progress};
use crate::action::Decided;
use crate::approval::{Approval, ApprovalRule, Need};
use crate::books;
use crate::decision::{Consent, Decision, Outcome, Stop};
use crate::digest::Digest;
use crate::event::Kind;
use crate::refusal::Refusal;
use crate::state::{Code, State};
use crate::time::Time;

/// Every check passed. The action may run once these rules are met.
pub(super) struct Cleared {
    consent: Consent,
    approvals: Vec<ApprovalRule>,
}

impl Machine<'_> {
    /// Takes an unsent action as far as it may go now. After the first time this can only stop or tighten.
    pub(super) fn decide(&mut self) -> Progress {
        let checked = self.check()?;
        let stands = self.action.decision.is_some()
            && checked.as_ref().is_ok_and(|cleared| cleared.approvals.iter().eq(self.action.approval_rules()));
        if let Some(decided) = &self.action.decision {
            let result = match &checked {
                Err(_) => "stopped",
                Ok(_) if stands => "stands",
                Ok(_) => "tightened",
            };
            let policy = self.world.directory.policy;
            self.record(Kind::Rechecked, json!({"decision": decided.digest, "policy": policy, "result": result}));
        }
        match checked {
            Err(stop) => return self.stop(stop),
            Ok(_) if stands => {}
            Ok(cleared) if cleared.approvals.is_empty() => {
                self.make_decision(Outcome::Allow, cleared.consent.rules, Vec::new(), None);
            }
            Ok(cleared) => self.ask_for_approval(cleared),
        }
        if self.action.approval.as_ref().is_some_and(|approval| !approval.is_met()) {
            self.await_votes();
            return Ok(());
        }
        self.arm()
    }

    /// The outer error is the gate's own failure to check; the inner one is a check that failed.
    pub(super) fn check(&self) -> Result<Result<Cleared, Stop>, Refusal> {
        if let Some(fault) = self.world.case.fault() {
            return Ok(Err(fault.clone()));
        }
        let action = &self.action;
        if !self.world.directory.agent_of(action).is_some_and(|agent| agent.is_granted(&action.tool)) {
            let message = format!("The agent {} is not granted the tool {}.", action.agent, action.tool);
            return Ok(Err(Stop::new(Code::GrantDenied, message)));
        }
        if let Some(veto) = self.world.books.get(&books::veto(action))?.filter(|veto| veto.until > self.world.now) {
            let message = format!("A person rejected this same call, as action {}.", veto.action);
            return Ok(Err(Stop::new(Code::ApprovalRejected, message)));
        }
        Ok(self.world.case.ruling().and_then(|consent| {
            let approvals = self.approvals_for(&consent)?;
            Ok(Cleared { consent, approvals })
        }))
    }

    /// The rules that the action already waits on, which are never dropped, and any that policy adds.
    fn approvals_for(&self, consent: &Consent) -> Result<Vec<ApprovalRule>, Stop> {
        let directory = self.world.directory;
        let current = |name: &str| directory.approvals.get(name).map(|terms| &terms.rule);
        let tightened = |rule: &ApprovalRule| rule.tightened_by(current(&rule.name).unwrap_or(rule));
        let mut rules: Vec<_> = self.action.approval_rules().map(tightened).collect();
        for name in &consent.approvals {
            if !rules.iter().any(|rule| rule.name == *name) {
                let unknown = || Stop::new(Code::PolicyError, format!("The approval rule {name} is not defined."));
                rules.push(current(name).ok_or_else(unknown)?.clone());
            }
        }
        if let Some(rule) = rules.iter().find(|rule| !directory.can_make_quorum(rule, &self.action)) {
            let message = format!(
                "It needs approval by {} of the group {}, and too few of them may give it.",
                rule.quorum, rule.group
            );
            return Err(Stop { rules: consent.rules.clone(), ..Stop::new(Code::ApprovalUnreachable, message) });
        }
        Ok(rules)
    }

    fn stop(&mut self, stop: Stop) -> Progress {
        let outcome = stop.outcome();
        self.make_decision(outcome, stop.rules, Vec::new(), None);
        self.action.errors = stop.errors;
        let state = if outcome == Outcome::Resample { State::Returned } else { State::Blocked };
        self.end_unsent(state, stop.code, stop.message)
    }

    /// A new decision, with no votes, that ends no later than any before it.
    fn ask_for_approval(&mut self, Cleared { consent, approvals }: Cleared) {
        let terms = approvals.iter().filter_map(|rule| self.world.directory.approvals.get(&rule.name));
        let expires_at =
            terms.map(|terms| self.world.now + terms.expires_after).fold(self.action.deadline(), Time::min);
        let needs = approvals.iter().map(|rule| Need { rule: rule.clone(), approved_by: Vec::new() }).collect();
        let decision = self.make_decision(Outcome::RequireApproval, consent.rules, approvals, Some(expires_at));
        let messages = consent.messages;
        self.action.approval = Some(Approval { decision, expires_at, messages, needs, ballots: Vec::new() });
    }

    fn make_decision(
        &mut self,
        outcome: Outcome,
        rules: Vec<String>,
        approvals: Vec<ApprovalRule>,
        expires_at: Option<Time>,
    ) -> Digest {
        let terms = Decision {
            action: self.action.digest,
            outcome,
            policy: self.world.directory.policy,
            rules,
            approvals,
            expires_at,
            nonce: hex::encode(self.world.nonce),
        };
        let decision = terms.to_json();
        let digest = Digest::of_json(&decision);
        self.record(Kind::Decided, json!({"decision": decision, "digest": digest}));
        self.action.decision = Some(Decided { digest, terms });
        digest
    }
}
