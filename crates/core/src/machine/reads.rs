//! Which entries of the shared state a step may touch, so that the store can load them before it.

use super::command::Command;
use super::commands::Submission;
use crate::model::{Action, Evaluated, claimed_nonce};
use crate::rules::Directory;
use crate::shared::{accounts, entries};

pub fn for_submission(
    action: &Action,
    submission: &Submission,
    evaluation: &dyn Evaluated,
    directory: &Directory,
) -> Vec<String> {
    let mut keys = for_deciding(action, evaluation, directory);
    keys.push(entries::repeats(action).key);
    keys.extend(submission.unkeyed.as_ref().map(|_| entries::undelivered(action).key));
    keys.extend(nonces(&submission.receipts));
    keys
}

/// A successor needs no entry that its predecessor does not.
pub fn for_command(
    action: &Action,
    command: &Command,
    evaluation: &dyn Evaluated,
    directory: &Directory,
) -> Vec<String> {
    let mut keys = match command {
        Command::Answered { .. } | Command::ReadBack { .. } | Command::Report { .. } => Vec::new(),
        _ => for_deciding(action, evaluation, directory),
    };
    match command {
        Command::Vote { ballot: Ok(ballot), .. } => keys.push(entries::revoked_at(ballot.vote.proof.key_id()).key),
        Command::Receipts { receipts: Ok(tokens), .. } => keys.extend(nonces(tokens)),
        Command::Fetched { answers } => {
            keys.extend(nonces(answers.iter().filter_map(|(_, answer)| answer.as_ref().ok())))
        }
        _ => {}
    }
    keys.extend(action.reservation.iter().flat_map(|reservation| reservation.periods.keys().cloned()));
    keys
}

fn for_deciding(action: &Action, evaluation: &dyn Evaluated, directory: &Directory) -> Vec<String> {
    let mut keys = vec![
        entries::rules().key,
        entries::restore().key,
        entries::veto(action).key,
        entries::pending(action).key,
        entries::brakes(&action.tenant).key,
    ];
    let ballots = action.approval.iter().flat_map(|approval| &approval.ballots);
    keys.extend(ballots.map(|ballot| entries::revoked_at(ballot.vote.proof.key_id()).key));
    keys.extend(
        evaluation
            .charge()
            .ok()
            .and_then(|charge| charge.once_per)
            .map(|effect| entries::once_holder(&action.tenant, effect).key),
    );
    keys.extend(accounts(action, directory).iter().map(|account| account.entry(&action.tenant).key));
    keys
}

fn nonces<'a>(tokens: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    tokens.into_iter().filter_map(|token| claimed_nonce(token)).map(|nonce| entries::nonce(nonce).key)
}
