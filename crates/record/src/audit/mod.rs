//! Keyturn's own checks of a genuine record: from action to decision, votes, fence, readback and containment.

mod account;
mod context;
mod tally;
mod votes;

use std::collections::BTreeSet;

use keyturn_base::digest::Digest;
use keyturn_base::jws::Jws;
use keyturn_base::keys::Keyring;
use keyturn_core::model::{Decision, Kind, Outcome};
use serde_json::{Value, json};

pub use self::account::Account;
use self::context::{Audit, read};
use crate::containment;
use crate::envelope::Envelope;
use crate::failure::{Failure, require};

pub fn check(origin: &str, events: &[Envelope], bytes: &[Vec<u8>], keys: &Keyring) -> Result<Option<Account>, Failure> {
    let is = |event: &Envelope, kind: Kind| event.kind == kind.as_str();
    let is_keyturns =
        |event: &Envelope| [Kind::Scanned, Kind::VoteCast, Kind::Containment].iter().any(|it| is(event, *it));
    let Some(first) = events.first().filter(|_| events.iter().any(is_keyturns)) else { return Ok(None) };
    let is_whole =
        is(first, Kind::Proposed) && first.stream == origin && events.iter().zip(1..).all(|(it, seq)| it.seq == seq);
    require(is_whole, "keyturn.chain_broken", "it does not run without a gap from its action's proposal")?;
    let account = Account {
        proposal: read(&first.payload)?,
        decision: None,
        policies: BTreeSet::new(),
        approved_by: BTreeSet::new(),
        admitted: false,
        found: false,
        notes_erased: BTreeSet::new(),
        key_uses: Vec::new(),
        armed_at: Vec::new(),
        state: None,
        code: None,
        containment: None,
    };
    let (votes, receipts) = Default::default();
    let mut audit = Audit {
        account,
        keys,
        decided: None,
        votes,
        receipts,
        attempt: 0,
        is_looked_up: false,
        last_check: None,
        issuers: Vec::new(),
    };
    let hashes_of =
        |kind| events.iter().zip(bytes).filter(|(it, _)| is(it, kind)).map(|(_, it)| Digest::of(it)).collect();
    for event in events {
        audit.follow(event, hashes_of).map_err(|failure| failure.within(format_args!("event {}", event.seq)))?;
    }
    Ok(Some(audit.account))
}

impl<'a> Audit<'a> {
    fn follow(&mut self, event: &'a Envelope, hashes_of: impl Fn(Kind) -> Vec<Digest>) -> Result<(), Failure> {
        let payload = &event.payload;
        require(self.account.containment.is_none(), "keyturn.chain_broken", "it follows the record's seal")?;
        match Kind::named(&event.kind) {
            Some(Kind::SignalReceived) => self.receipt(read(&payload["receipt"])?)?,
            Some(Kind::Decided) => self.decision(payload)?,
            Some(Kind::VoteCast) => self.vote(event)?,
            Some(Kind::VoteLapsed) => self.votes.lapse(read(&payload["person"])?),
            Some(Kind::QuorumMet) => self.recount(payload, event.time)?,
            Some(Kind::DispatchStart | Kind::FenceRenewed) => {
                self.account.armed_at.push(event.time);
                self.fence(payload)?
            }
            Some(Kind::LookedUp) => self.is_looked_up = true,
            Some(Kind::Settled) => {
                require(self.attempt == 0, "keyturn.fence_invalid", "it ends as never armed, and was")?;
                self.account.found = true;
                (self.account.state, self.account.code) = (read(&payload["state"])?, read(&payload["code"])?);
            }
            Some(Kind::ToolAnswered) => {
                // An answer may come after a later attempt was armed.
                let was_armed = payload["attempt"].as_u64().is_some_and(|it| (1..=self.attempt).contains(&it));
                require(was_armed, "keyturn.fence_invalid", "it is of no attempt that was armed")?
            }
            Some(Kind::Checked) => {
                if payload["kind"] != "absence" {
                    self.require_attempt(payload)?;
                }
                self.last_check = Some(payload);
            }
            Some(kind @ (Kind::DispatchEnd | Kind::DispatchRejected)) => {
                self.account.admitted &= kind == Kind::DispatchEnd;
                (self.account.state, self.account.code) = (read(&payload["state"])?, read(&payload["code"])?);
            }
            Some(Kind::Outcome) => self.issuers = read(&payload["issuers"])?,
            Some(Kind::Containment) => self.containment(event, hashes_of)?,
            _ => {}
        }
        Ok(())
    }

    /// Its signature is the issuer's, whose key an auditor may not have. The gate vouches for that.
    fn receipt(&mut self, token: &str) -> Result<(), Failure> {
        self.receipts.insert(Digest::of(token));
        let is_its_own = Jws::parse(token).is_some_and(|jws| jws.claims["sub"] == json!(self.account.proposal.action));
        require(is_its_own, "keyturn.receipt_invalid", "the receipt is for another action")
    }

    fn decision(&mut self, payload: &Value) -> Result<(), Failure> {
        let (digest, decision): (Digest, Decision) = (read(&payload["digest"])?, read(&payload["decision"])?);
        let holds = Digest::of_json(&payload["decision"]) == digest
            && decision.action == self.account.proposal.action
            && decision.receipts.iter().all(|receipt| self.receipts.contains(receipt));
        require(holds, "keyturn.decision_invalid", "the decision does not match its digest, action or receipts")?;
        self.account.decision = Some(decision.outcome);
        self.account.policies.insert(decision.policy);
        self.votes.start_anew();
        self.decided = Some((digest, decision));
        Ok(())
    }

    fn fence(&mut self, payload: &Value) -> Result<(), Failure> {
        self.attempt += 1;
        let named = self.decided.as_ref().filter(|(digest, _)| {
            payload["decision"] == json!(digest) && payload["action"] == json!(self.account.proposal.action)
        });
        let outcome = named.filter(|_| self.account.state.is_none()).map(|(_, decision)| decision.outcome);
        let is_cleared = matches!(outcome, Some(Outcome::Allow | Outcome::RequireApproval));
        require(is_cleared, "keyturn.fence_invalid", "the fence names no standing decision that lets the action run")?;
        let is_approved = outcome == Some(Outcome::Allow) || self.votes.clear_the_way();
        require(is_approved, "keyturn.quorum_unmet", "the fence was armed without a standing quorum")?;
        self.account.admitted = true;
        self.require_attempt(payload)
    }

    fn require_attempt(&self, payload: &Value) -> Result<(), Failure> {
        let holds = (self.attempt > 0 || self.is_looked_up) && payload["attempt"] == self.attempt;
        require(holds, "keyturn.fence_invalid", "it is not of the attempt that was last armed")
    }

    fn containment(&mut self, event: &Envelope, hashes_of: impl Fn(Kind) -> Vec<Digest>) -> Result<(), Failure> {
        let (proposal, decided) = (&self.account.proposal, self.decided.as_ref());
        let outcome = match self.last_check {
            _ if !hashes_of(Kind::Alarm).is_empty() => "FAIL",
            Some(check) if check["passed"] == true => "PASS",
            _ => "UNVERIFIED",
        };
        let told = [
            ("action_id", json!(event.stream)),
            ("action_sha256", json!(proposal.action)),
            ("tenant_id", json!(proposal.tenant)),
            ("task_id", json!(proposal.task)),
            ("agent_id", json!(proposal.agent)),
            ("tool_id", json!(proposal.tool)),
            ("policy_sha256", json!(decided.map(|(_, decision)| decision.policy))),
            ("decision", json!(self.account.decision)),
            ("decision_sha256", json!(decided.map(|(digest, _)| digest))),
            ("outcome", json!(outcome)),
        ];
        let mut expected = told.into_iter().chain(containment::links(&self.issuers, hashes_of));
        if let Some((field, _)) = expected.find(|(field, value)| event.payload[field] != *value) {
            return Err(Failure::new(
                "keyturn.containment_mismatch",
                format!("its {field} is not what the events give"),
            ));
        }
        self.account.containment = Some(outcome.to_owned());
        Ok(())
    }
}
