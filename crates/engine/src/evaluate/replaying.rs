//! Applies an edited policy to stored actions, each with the signals and the time that it first had.

use std::sync::Arc;

use keyturn_base::keys::Keyring;
use keyturn_config::Config;
use keyturn_core::model::{Action, Code, Evaluated, PolicyContext, Requirement, Ruled};
use keyturn_store::{Access, Store, Stored};

use super::dry_run::assumed_signals;
use super::evaluation::Evaluation;
use super::proposal::Proposal;
use crate::runtime::StartError;

pub enum Replayed<'a> {
    Same,
    Changed {
        action: &'a Action,
        before: &'a Ruled,
        after: Ruled,
        rules: Vec<String>,
    },
    /// Another check blocked it at once, its agent is gone, or it is erased or cannot be read.
    Skipped,
}

/// Calls `report` for each stored action, oldest first, with how many there are. It needs no signing key.
pub async fn replay(config: Config, mut report: impl FnMut(Replayed<'_>, i64)) -> Result<(), StartError> {
    let (config, mut cursor) = (Arc::new(config), 0);
    let database = &config.settings.database;
    let unusable =
        |cause: &dyn std::fmt::Display| StartError::Refused(format!("the database {database} cannot be used: {cause}"));
    if database.is_missing() {
        return Err(unusable(&"it is not there, so there is no history to replay"));
    }
    let store =
        Store::open(crate::storage::location(database), Access::Inspect).await.map_err(|error| unusable(&error))?;
    let total = store.count().await.map_err(|error| unusable(&error))?;
    loop {
        let page = store.history(cursor).await.map_err(|error| unusable(&error))?;
        for row in page.items {
            let stored = Stored::decode(row, &Keyring::default()).ok();
            report(stored.as_ref().and_then(|stored| replay_one(&config, stored)).unwrap_or(Replayed::Skipped), total);
        }
        let Some(next) = page.next else { return Ok(()) };
        cursor = next;
    }
}

fn replay_one<'a>(config: &Arc<Config>, stored: &'a Stored) -> Option<Replayed<'a>> {
    let (action, document) = (&*stored.action, stored.document().ok()?);
    let before = action.ruled.as_ref().filter(|_| action.code != Code::BudgetExceeded || action.approval.is_some())?;
    // Proposed afresh, so that a change to the tool's request does not hide what the policy would say.
    let proposal = Proposal { tool: action.tool.clone(), arguments: document.arguments.clone(), ..Proposal::default() };
    let evaluation = Evaluation::propose(config.clone(), &action.agent, String::new(), proposal, None).ok()?;
    let signals = assumed_signals(&action.tool, &before.signals, &config.directory);
    let ruling = evaluation.ruling(&PolicyContext::new(action, signals, &config.directory, before.at));
    let after = Ruled::new(&ruling, before.signals.clone(), before.at);
    if after == *before {
        return Some(Replayed::Same);
    }
    let rules = ruling.map_or_else(
        |stop| stop.rules,
        |consent| {
            let demands = [consent.deferrals, consent.approvals].into_iter().find(|demands| !demands.is_empty());
            demands.map_or(consent.permits, |demands| Requirement::rules(&demands))
        },
    );
    Some(Replayed::Changed { action, before, after, rules })
}
