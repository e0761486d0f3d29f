//! The promises, checked against what really happened, and by none of the machine's own reasoning.

use std::collections::{BTreeMap, BTreeSet};

use keyturn_base::digest::Digest;
use keyturn_base::time::Time;
use keyturn_core::events::{Event, Kind, Payload};
use keyturn_core::machine::{Command, Effect, Step};
use keyturn_core::model::{Action, Fence, StandingTerms, State};
use keyturn_core::rules::Readback;
use keyturn_core::shared::BrakeOutcome;

use crate::database::{Database, Row};
use crate::rules::Rules;
use crate::tool::{Tool, is_idempotent};

/// The error names the promise that was broken.
pub type Verdict = Result<(), String>;

#[derive(Clone, Default)]
pub struct Auditor {
    /// Who really signed an approval, of which action and decision.
    pub approvals: BTreeSet<(Digest, Digest, &'static str)>,
    pub revoked: BTreeSet<&'static str>,
    /// The standing approvals that were granted and not revoked, and the actions that each has let run.
    pub standing: BTreeMap<String, StandingTerms>,
    pub uses: BTreeMap<String, BTreeSet<String>>,
    /// The actions whose effects came before a restore.
    pub outlived: BTreeSet<String>,
    /// For each action, the requests that the tool may have taken.
    requests: BTreeMap<String, u32>,
    acknowledged: Vec<(String, Option<Command>)>,
}

pub(super) fn require(holds: bool, breach: &str) -> Verdict {
    holds.then_some(()).ok_or_else(|| breach.to_owned())
}

fn is_arming(event: &Event) -> bool {
    matches!(event.kind(), Kind::DispatchStart | Kind::FenceRenewed)
}

pub(super) fn is_resent(action: &Action) -> bool {
    action.run.as_ref().is_some_and(|run| run.unanswered) || matches!(action.state(), State::Executing | State::InDoubt)
}

pub(super) fn readback(action: &Action) -> Readback {
    Rules::Usual.directory().tools[&action.tool].readback
}

impl Auditor {
    /// A restore loses what was acknowledged and revoked since the backup. What the tool was sent stays sent.
    pub fn go_back_to(&mut self, backup: Self) {
        (self.acknowledged, self.revoked) = (backup.acknowledged, backup.revoked);
        // Nothing can tell of a lost request that had no effect, so that one may be made again.
        self.requests = backup.requests;
        self.standing.clear();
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
            require(!old.state().is_final() || old.state() == new.state(), "promise 4: a final state changed")?;
            require(!old.sealed || step.events.is_empty(), "promise 7: a sealed record grew")?;
            require(old.state() == new.state() || !step.events.is_empty(), "promise 7: a transition was not recorded")?;
        }
        let decides = step.events.iter().any(|event| event.kind() == Kind::Decided || is_arming(event));
        require(!decides || rules == database.rules, "promise 5: a node decided by rules that are not in force")?;
        if !matches!(step.effect, Some(Effect::Call(_))) {
            return Ok(());
        }
        let is_permitted = !matches!(rules, Rules::Forbid | Rules::BrokenPolicy | Rules::ToolChanged);
        require(is_permitted, "promise 5: an action was armed though a check fails")?;
        let is_resend = is_resent(old);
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
        require(
            !new.tool.ends_with("signalled") || !new.receipts.is_empty(),
            "promise 1: an action was armed with no receipt",
        )?;
        Ok(())
    }

    /// A request that is leaving for the tool.
    pub fn check_request(&mut self, database: &Database, row: &Row, fence: &Fence) -> Verdict {
        let (id, digest) = (&row.action.id, Digest::of(row.document.bytes()));
        let armings = database.records[id].events.iter().filter_map(|event| match &event.payload {
            Payload::DispatchStart(armed) | Payload::FenceRenewed(armed) => Some(armed),
            _ => None,
        });
        let armings: Vec<_> = armings.filter(|armed| armed.attempt == fence.attempt()).collect();
        require(armings.len() == 1, "promise 1: a request has no arming of its own")?;
        let is_same = fence.action() == digest && armings[0].action == digest;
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
                action.sealed || action.state() == State::InDoubt,
                "settling: an action is neither sealed nor in doubt",
            )?;
            let could_know = readback(action) == Readback::Settles && tool.has_acted(&action.id);
            require(action.sealed || !could_know, "settling: an action stays in doubt though its effect shows")
        })
    }

    pub(crate) fn check_acknowledged(&self, database: &Database) -> Verdict {
        self.acknowledged.iter().try_for_each(|(id, command)| {
            let (Some(row), Some(record)) = (database.rows.get(id), database.records.get(id)) else {
                return Err("promise 4: an acknowledged action is lost".to_owned());
            };
            match command {
                Some(Command::Vote { by, .. }) => {
                    let is_cast = |event: &Event| event.kind() == Kind::VoteCast && event.by.as_ref() == Some(by);
                    require(record.events.iter().any(is_cast), "promise 4: an acknowledged vote is lost")
                }
                Some(_) => require(row.action.state() == State::Cancelled, "promise 4: an acknowledged cancel is lost"),
                None => Ok(()),
            }
        })
    }
}
