//! Which entries of the books a step may touch, so that the store can load them before it.

use super::{Command, Submission};
use crate::action::Action;
use crate::books;
use crate::budget::accounts;
use crate::decision::Case;
use crate::directory::Directory;
use crate::receipt::claimed_nonce;

pub fn for_submission(action: &Action, submission: &Submission, case: &dyn Case, directory: &Directory) -> Vec<String> {
    let mut keys = for_deciding(action, case, directory);
    keys.push(books::streak(action).key);
    keys.extend(submission.unkeyed.as_ref().map(|_| books::undelivered(action).key));
    keys.extend(nonces(&submission.receipts));
    keys
}

/// A successor needs no entry that its predecessor does not.
pub fn for_command(action: &Action, command: &Command, case: &dyn Case, directory: &Directory) -> Vec<String> {
    let mut keys = match command {
        Command::Answered { .. } | Command::ReadBack { .. } | Command::Report { .. } => Vec::new(),
        _ => for_deciding(action, case, directory),
    };
    match command {
        Command::Vote { ballot: Ok(ballot), .. } => keys.push(books::revoked_at(ballot.vote.proof.key_id()).key),
        Command::Receipts { receipts: Ok(tokens), .. } => keys.extend(nonces(tokens)),
        Command::Fetched { answers } => {
            keys.extend(nonces(answers.iter().filter_map(|(_, answer)| answer.as_ref().ok())))
        }
        _ => {}
    }
    keys.extend(action.reservation.iter().flat_map(|reservation| reservation.periods.keys().cloned()));
    keys
}

fn for_deciding(action: &Action, case: &dyn Case, directory: &Directory) -> Vec<String> {
    let mut keys = vec![
        books::rules().key,
        books::restore().key,
        books::veto(action).key,
        books::pending(action).key,
        books::brakes(&action.tenant).key,
    ];
    let ballots = action.approval.iter().flat_map(|approval| &approval.ballots);
    keys.extend(ballots.map(|ballot| books::revoked_at(ballot.vote.proof.key_id()).key));
    keys.extend(
        case.facts().ok().and_then(|facts| facts.once_per).map(|effect| books::claim(&action.tenant, effect).key),
    );
    keys.extend(accounts(action, directory).iter().map(|account| account.entry(&action.tenant).key));
    keys
}

fn nonces<'a>(tokens: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    tokens.into_iter().filter_map(|token| claimed_nonce(token)).map(|nonce| books::nonce(nonce).key)
}
