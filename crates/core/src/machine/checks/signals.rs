//! Gathering one good receipt from each of the tool's issuers.

use std::time::Duration;

use keyturn_base::digest::Digest;

use super::check::Check;
use super::halt::Halt;
use crate::events::{Held, Payload, SignalLapsed, SignalReceived, SignalRefused};
use crate::machine::context::{Effect, LEASE_GRACE, Machine, Progress};
use crate::model::{Code, Denial, Origin, Phase, Reason, Receipt, Refusal, State, claimed_nonce};
use crate::rules::Caller;
use crate::shared::entries;

pub const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// What an issuer gave when it was asked, or why it gave nothing.
pub type Fetched = (String, Result<String, String>);

/// Before the facts, since a submission that waits for those must not lose the receipts that came with it.
pub(super) const PUSHED: Check = Check {
    reads: |_| Vec::new(),
    run: |machine, checking| machine.check_pushed(checking.submitted.unwrap_or_default()),
};

pub(super) const CHECK: Check = Check { reads: |_| Vec::new(), run: |machine, _| machine.check_signals() };

/// For a step that brings receipts.
pub(crate) fn reads<'a>(tokens: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    tokens.into_iter().filter_map(|token| claimed_nonce(token)).map(|nonce| entries::nonce(nonce).key)
}

impl Machine<'_> {
    fn check_pushed(&mut self, submitted: &[String]) -> Result<(), Halt> {
        if let Err(cause) = self.admit(submitted, Origin::Pushed)? {
            self.record(invalid_receipt(None, cause.clone()));
            return Err(Denial::new(Code::SignalInvalid, format!("A receipt is refused: {cause}.")).into());
        }
        if let Some(receipt) = self.action.receipts.values().find(|receipt| receipt.denies_authorization()) {
            return Err(Denial::new(
                Code::SignalFailed,
                format!("The issuer {} does not authorise it.", receipt.issuer),
            )
            .into());
        }
        Ok(())
    }

    fn check_signals(&mut self) -> Result<(), Halt> {
        self.action.issuers = self.world.directory.issuers_of(&self.action.tool).map(str::to_owned).collect();
        // Receipts need only be fresh for the arming, so none is renewed while votes or other receipts are still to come.
        if self.missing().is_empty() && self.action.approval.as_ref().is_none_or(|approval| approval.is_met()) {
            self.drop_stale_receipts();
        }
        if self.missing().is_empty() { Ok(()) } else { Err(Halt::AwaitSignals) }
    }

    pub(crate) fn missing(&self) -> Vec<String> {
        let issuers = self.world.directory.issuers_of(&self.action.tool);
        issuers.filter(|issuer| !self.action.receipts.contains_key(*issuer)).map(str::to_owned).collect()
    }

    fn flaw_of(&self, receipt: &Receipt) -> Option<&'static str> {
        receipt.flaw(&self.action.tool, self.world.directory, self.world.now)
    }

    fn drop_stale_receipts(&mut self) {
        for (issuer, receipt) in std::mem::take(&mut self.action.receipts) {
            match self.flaw_of(&receipt) {
                Some(cause) => self.record(Payload::SignalLapsed(SignalLapsed { issuer, cause: cause.to_owned() })),
                None => drop(self.action.receipts.insert(issuer, receipt)),
            }
        }
    }

    /// Takes all of the receipts, or none. The inner error says what is wrong with the first bad one.
    fn admit(&mut self, tokens: &[String], origin: Origin) -> Result<Result<(), String>, Refusal> {
        let mut good: Vec<(Receipt, _)> = Vec::new();
        for token in tokens {
            let receipt = match Receipt::verify(token, &self.action, self.world.directory, self.world.now) {
                Ok(receipt) => Receipt { origin, ..receipt },
                Err(cause) => return Ok(Err(cause)),
            };
            let Some(nonce) = claimed_nonce(token).map(entries::nonce) else {
                return Ok(Err("it has no `jti`".to_owned()));
            };
            let standing = self.action.receipts.get(&receipt.issuer).filter(|held| self.flaw_of(held).is_none());
            if standing.is_some() || good.iter().any(|(other, _)| other.issuer == receipt.issuer) {
                return Ok(Err(format!("the action already has a receipt from {}", receipt.issuer)));
            }
            if self.world.shared.get(&nonce)?.is_some() {
                return Ok(Err("its `jti` has been used before".to_owned()));
            }
            good.push((receipt, nonce));
        }
        for (receipt, nonce) in good {
            self.world.shared.set(nonce, &self.action.id);
            let Receipt { issuer, jws, signal, .. } = &receipt;
            self.record(Payload::SignalReceived(SignalReceived {
                issuer: issuer.clone(),
                receipt: jws.clone(),
                verdict: signal.verdict.into(),
                score: signal.score,
            }));
            self.action.receipts.insert(issuer.clone(), receipt);
        }
        Ok(Ok(()))
    }

    pub(crate) fn await_signals(&mut self) -> Progress {
        let missing = self.missing();
        let message = format!("It is paused until it has a signed receipt from {}.", missing.join(" and "));
        if !matches!(&self.action.phase, Phase::AwaitingSignals { awaited_issuers, .. } if *awaited_issuers == missing)
        {
            self.record(Payload::Held(Held { missing: Some(missing.clone()), ..Held::by(Code::SignalMissing) }));
        }
        // The agent may take any time to push its own.
        if missing != self.to_be_fetched() {
            self.outdate_receipts();
        }
        let since = self.action.phase.signals_since().or(Some(self.world.now));
        self.pause_until(
            Phase::AwaitingSignals { awaited_issuers: missing, since },
            Code::SignalMissing,
            message,
            None,
        );
        let issuers = self.to_be_fetched();
        if !issuers.is_empty() {
            self.due_by(Some(self.world.now + FETCH_TIMEOUT + LEASE_GRACE));
            self.effect = Some(Effect::Fetch { issuers });
        }
        Ok(())
    }

    fn to_be_fetched(&self) -> Vec<String> {
        let is_fetched = |name: &String| self.world.directory.issuers.get(name).is_some_and(|issuer| issuer.is_fetched);
        self.missing().into_iter().filter(is_fetched).collect()
    }

    pub(crate) fn push_receipts(&mut self, by: &Caller, tokens: Result<&[String], &Refusal>) -> Progress {
        self.require_visibility(by)?;
        if by.agent().is_none() {
            return Err(Reason::Forbidden.because("Only the action's agent sends its receipts."));
        }
        let refusal = match tokens {
            Err(malformed) => malformed.clone(),
            Ok([]) => Reason::RequestInvalid.because("`receipts` is empty. Send at least one."),
            Ok(_) if self.action.state() != State::AwaitingSignals || self.is_overdue() => {
                Reason::SignalClosed.because("The action does not await signals. Load it again.")
            }
            Ok(tokens) => match self.admit(tokens, Origin::Pushed)? {
                Ok(()) => return self.advance(),
                Err(cause) => {
                    Reason::SignalInvalid.because(format!("A receipt is refused, and none was taken: {cause}."))
                }
            },
        };
        let (cause, receipts) =
            (refusal.detail.clone(), Some(tokens.unwrap_or_default().iter().map(Digest::of).collect()));
        self.refuse(by, refusal, |code| Payload::SignalRefused(SignalRefused { code, cause, issuer: None, receipts }));
        Ok(())
    }

    pub(crate) fn fetched(&mut self, answers: &[Fetched]) -> Progress {
        if self.action.state() != State::AwaitingSignals {
            return Ok(());
        }
        self.action.first_fetch = false;
        let has_failed = self.take_fetched(answers)?;
        if has_failed {
            self.outdate_receipts();
        }
        self.advance()?;
        if matches!(self.effect, Some(Effect::Fetch { .. })) {
            // Where receipts keep lapsing while others arrive, the gate at last leaves it to an operator.
            let goes_on = has_failed || self.may_record_refusal("renewals".to_owned());
            let waited = self.world.now.since(self.action.phase.signals_since().unwrap_or(self.world.now));
            self.effect = None;
            self.due_by(Some(self.world.now + (waited / 2).clamp(FIRST_DELAY, LONGEST_DELAY)).filter(|_| goes_on));
        }
        Ok(())
    }

    /// For a claim, which must be answered in its own step, and so brings its receipts along.
    pub(crate) fn renew_receipts(&mut self, answers: &[Fetched]) -> Progress {
        self.drop_stale_receipts();
        self.take_fetched(answers).map(drop)
    }

    /// Whether any of them is of no use.
    fn take_fetched(&mut self, answers: &[Fetched]) -> Result<bool, Refusal> {
        let mut has_failed = false;
        for (issuer, answer) in answers {
            if !self.missing().contains(issuer) {
                continue;
            }
            let taken = match answer {
                Ok(token) if claimed_nonce(token).is_some_and(|(name, _)| name != *issuer) => {
                    Err("it is another issuer's".to_owned())
                }
                Ok(token) => self.admit(std::slice::from_ref(token), Origin::Fetched)?,
                Err(why) => Err(why.clone()),
            };
            has_failed |= taken.is_err();
            if let Err(cause) = taken
                && self.may_record_refusal(format!("issuer:{issuer}"))
            {
                self.record(invalid_receipt(Some(issuer.clone()), cause));
            }
        }
        Ok(has_failed)
    }
}

fn invalid_receipt(issuer: Option<String>, cause: String) -> Payload {
    Payload::SignalRefused(SignalRefused { code: Reason::SignalInvalid.into(), cause, issuer, receipts: None })
}
