//! The seven promises, checked against what really happened, and by none of the machine's own reasoning.

use std::collections::{BTreeMap, BTreeSet};

use keyturn_core::action::Action;
use keyturn_core::brake::BrakeOutcome;
use keyturn_core::call::Readback;
use keyturn_core::digest::Digest;
use keyturn_core::event::{Event, Kind};
use keyturn_core::fence::Fence;
use keyturn_core::keys::Keyring;
use keyturn_core::machine::{Command, Effect, Step};
use keyturn_core::state::{Code, State};
use keyturn_core::time::Time;
use keyturn_record::Stream;

use crate::database::{Database, Row};
use crate::history::History;
use crate::rules::{BUDGET, COST, Rules, key};
use crate::tool::{Tool, is_idempotent};

/// The error names the promise that was broken.
pub type Verdict = Result<(), String>;

#[derive(Clone, Default)]
pub struct Auditor {
    /// Who really signed an approval, of which action and decision.
    pub approvals: BTreeSet<(Digest, Digest, &'static str)>,
    pub revoked: BTreeSet<&'static str>,
    /// The actions whose effects came before a restore.
    pub outlived: BTreeSet<String>,
    /// For each action, the requests that the tool may have taken.
    requests: BTreeMap<String, u32>,
    acknowledged: Vec<(String, Option<Command>)>,
}

fn require(holds: bool, breach: &str) -> Verdict {
    holds.then_some(()).ok_or_else(|| breach.to_owned())
}

fn is_arming(event: &Event) -> bool {
    matches!(event.kind, Kind::DispatchStart | Kind::FenceRenewed)
}

fn readback(action: &Action) -> Readback {
    Rules::Usual.directory().tools[&action.tool].readback
}

impl Auditor {
    /// A restore loses what was acknowledged and revoked since the backup. What the tool was sent stays sent.
    pub fn go_back_to(&mut self, backup: Self) {
        (self.acknowledged, self.revoked) = (backup.acknowledged, backup.revoked);
        // Nothing can tell of a lost request that had no effect, so that one may be made again.
        self.requests = backup.requests;
    }

    pub fn acknowledge(&mut self, id: &str, command: Option<&Command>) {
        if matches!(command, None | Some(Command::Vote { .. } | Command::Cancel { .. })) {
            self.acknowledged.push((id.to_owned(), command.cloned()));
        }
    }

    /// A step that is about to be committed, by a node that holds `rules`.
    pub fn check_step(&self, database: &Database, before: &Row, step: &Step, rules: Rules, now: Time) -> Verdict {
        let (old, new) = (&before.action, &step.action);
        if before.version > 0 {
            require(!old.state.is_final() || old.state == new.state, "promise 4: a final state changed")?;
            require(!old.sealed || step.events.is_empty(), "promise 7: a sealed record grew")?;
            require(old.state == new.state || !step.events.is_empty(), "promise 7: a transition was not recorded")?;
        }
        let decides = step.events.iter().any(|event| event.kind == Kind::Decided || is_arming(event));
        require(!decides || rules == database.rules, "promise 5: a node decided by rules that are not in force")?;
        if !matches!(step.effect, Some(Effect::Call(_))) {
            return Ok(());
        }
        let is_permitted = !matches!(rules, Rules::Forbid | Rules::BrokenPolicy | Rules::ToolChanged);
        require(is_permitted, "promise 5: an action was armed though a check fails")?;
        let is_resend = old.run.as_ref().is_some_and(|run| run.unanswered)
            || matches!(old.state, State::Executing | State::InDoubt);
        let brakes: Vec<_> =
            database.brakes.iter().filter(|brake| brake.terms.until.is_none_or(|end| now < end)).collect();
        let is_braked = brakes.iter().any(|brake| is_resend || brake.terms.outcome != BrakeOutcome::RequireApproval);
        require(!is_braked, "promise 1: an action was armed under a brake")?;
        if is_resend {
            return Ok(());
        }
        require(!self.outlived.contains(&new.id), "promise 3: an action that had run was sent again after a restore")?;
        require(now < new.expires_at, "promise 1: an expired action was armed")?;
        let is_deferred = before.document.arguments["later"] == true && before.document.parent.is_none();
        require(!is_deferred || !new.released.is_empty(), "promise 1: a deferred action was armed")?;
        require(new.tool != "signalled" || !new.receipts.is_empty(), "promise 1: an action was armed with no receipt")?;
        if rules.needs_approval(&before.document) || !brakes.is_empty() || old.approval.is_some() {
            let decision = new.decision.as_ref().map(|decided| decided.digest);
            let signers =
                self.approvals.iter().filter(|(action, signed, _)| (*action, Some(*signed)) == (new.digest, decision));
            let counts = |name: &str| rules.is_in_finance(name) && name != "dana" && !self.revoked.contains(name);
            let quorum = signers.filter(|(.., name)| counts(name)).count();
            require(quorum >= rules.quorum(), "promise 6: an action was armed without a quorum")?;
        }
        Ok(())
    }

    /// A request that is leaving for the tool.
    pub fn check_request(&mut self, database: &Database, row: &Row, fence: &Fence) -> Verdict {
        let (id, digest) = (&row.action.id, Digest::of(row.document.bytes()));
        let armings = database.records[id].events.iter().filter(|event| is_arming(event));
        let armings: Vec<_> = armings.filter(|event| event.payload["attempt"] == fence.attempt()).collect();
        require(armings.len() == 1, "promise 1: a request has no arming of its own")?;
        let is_same = fence.action() == digest && armings[0].payload["action"] == digest.to_string();
        require(is_same, "promise 2: what was sent is not what was armed")?;
        let requests = self.requests.entry(id.clone()).or_default();
        *requests += 1;
        require(
            *requests == 1 || is_idempotent(&row.action.tool),
            "promise 3: a second call to a tool that is not idempotent",
        )
    }

    /// The tool has told the gate that it did not take the request.
    pub fn excuse_request(&mut self, id: &str) {
        self.requests.entry(id.to_owned()).and_modify(|requests| *requests -= 1);
    }

    /// Once it is calm, and before the operator has tidied up.
    pub fn check_doubts(&self, database: &Database, tool: &Tool) -> Verdict {
        database.rows.values().try_for_each(|Row { action, .. }| {
            require(
                action.sealed || action.state == State::InDoubt,
                "settling: an action is neither sealed nor in doubt",
            )?;
            let could_know = readback(action) == Readback::Settles && tool.has_acted(&action.id);
            require(action.sealed || !could_know, "settling: an action stays in doubt though its effect shows")
        })
    }

    fn check_acknowledged(&self, database: &Database) -> Verdict {
        self.acknowledged.iter().try_for_each(|(id, command)| {
            let (Some(row), Some(record)) = (database.rows.get(id), database.records.get(id)) else {
                return Err("promise 4: an acknowledged action is lost".to_owned());
            };
            match command {
                Some(Command::Vote { by, .. }) => {
                    let is_cast = |event: &Event| event.kind == Kind::VoteCast && event.by.as_ref() == Some(by);
                    require(record.events.iter().any(is_cast), "promise 4: an acknowledged vote is lost")
                }
                Some(_) => require(row.action.state == State::Cancelled, "promise 4: an acknowledged cancel is lost"),
                None => Ok(()),
            }
        })
    }
}

impl History {
    pub fn audit_the_end(&mut self) -> Verdict {
        self.auditor.check_acknowledged(&self.database)?;
        // A restore may have lost charges and `once_per` claims, and an action that had run may since have been stopped.
        let is_whole = self.auditor.outlived.is_empty();
        let (mut orders, mut successes) = (BTreeSet::new(), 0);
        for Row { action, document, .. } in self.database.rows.clone().into_values() {
            let effects = self.tool.effects.get(&action.id).map_or(0, Vec::len);
            require(action.sealed, "settling: an action is still open")?;
            require(effects <= 1, "promise 3: an effect happened twice")?;
            if action.state == State::Succeeded {
                require(effects == 1, "promise 3: an action succeeded with no effect")?;
                require(
                    orders.insert(document.arguments["order"].as_u64()) || !is_whole,
                    "promise 3: a once_per effect happened twice",
                )?;
                successes += 1;
            } else if effects == 1 && !self.auditor.outlived.contains(&action.id) {
                require(action.code == Code::EffectAbsent, "promise 3: the gate denies an effect that happened")?;
                require(
                    action.alarm || readback(&action) != Readback::Settles,
                    "promise 3: a late effect raised no alarm",
                )?;
                self.meet(if action.alarm { "alarm after absent" } else { "effect after absent, with no readback" });
            }
            self.audit_record(&action)?;
        }
        let spent = self.database.books.iter().find(|(key, _)| key.starts_with("spent/"));
        let spent = spent.map_or(0.into(), |(_, entry)| {
            serde_json::from_str::<keyturn_core::budget::Spending>(entry).unwrap().spent
        });
        let cost = successes * COST;
        require((cost <= BUDGET && spent == cost) || !is_whole, "promise 1: the budget is overspent or miscounted")?;
        require(
            self.database.books.get("pending/t/agent").is_none_or(|count| count == "0"),
            "settling: paused actions are miscounted",
        )
    }

    fn audit_record(&mut self, action: &Action) -> Verdict {
        let record = &self.database.records[&action.id];
        let count = |kind| record.events.iter().filter(|event| event.kind == kind).count();
        let ends = count(Kind::DispatchEnd) + count(Kind::DispatchRejected) + count(Kind::Settled);
        require(ends == 1 && count(Kind::Outcome) == 1, "promise 7: a record does not end exactly once")?;
        if self.database.signs {
            let keys = Keyring::of(key("gate").public());
            keyturn_record::verify(&record.signed, &keys).map_err(|failure| format!("promise 7: {failure}"))?;
            let mut edited = record.state.clone();
            edited[self.random.usize(..record.state.len())] ^= 1;
            require(
                Stream::open(&record.signed, Some(&edited), &keys).is_err(),
                "promise 6: an edited row would be believed",
            )?;
            self.meet("record verified");
        }
        Ok(())
    }
}
