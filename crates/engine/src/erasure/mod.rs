//! Erasing what was said in finished actions: arguments, results and votes' notes. Their records still verify.

mod by_age;
mod matching;

use std::sync::Arc;

use keyturn_core::action::Action;
use keyturn_core::books::{self, Books, Veto};
use keyturn_core::digest::Digest;
use keyturn_core::directory::Caller;
use keyturn_core::erasure::Erasure;
use keyturn_core::event::Kind;
use keyturn_core::machine::Command;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::State;
use keyturn_record::Envelope;
use keyturn_store::{ActionRow, Basis, Changes, StoreError};
use serde_json::json;

pub use self::matching::Matches;
use crate::commands::checked_reason;
use crate::identity::Authority;
use crate::ledger::Act;
use crate::stored::{Stored, Trusted, damaged};
use crate::{Engine, busy, clock, unavailable};

/// Who erases, and why.
#[derive(Clone, Copy)]
struct Order<'a> {
    by: Option<&'a Caller>,
    reason: &'a str,
    /// Whether a reason to cancel, resume or resolve goes too. A vote's note always does.
    takes_reason: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<'a> Order<'a> {
    fn new(by: Option<&'a Caller>, reason: &'a str) -> Self {
        Self { by, reason, takes_reason: &|_| false }
    }

    fn takes(&self, event: &Envelope) -> bool {
        event.kind == Kind::VoteCast.as_str() || event.words().is_some_and(self.takes_reason)
    }
}

impl Authority {
    /// Erases each action with its chain, and gives all their ids. Unless every one of them has ended, nothing is erased.
    pub async fn erase(&self, ids: &[String], by: Option<&Caller>, reason: String) -> Result<Vec<String>, Refusal> {
        let (reason, mut chains) = (checked_reason(reason)?, Vec::new());
        for id in ids {
            let unknown = || Reason::ActionUnknown.because(format!("There is no such action as {id}. Check the id."));
            let chain = self.chain_of(self.find(id).await?.ok_or_else(unknown)?).await?;
            if let Some(open) = chain.iter().find(|it| !it.action.sealed).map(|it| &it.action.id) {
                let which = if open == id {
                    format!("Action {id}")
                } else {
                    format!("Action {open}, of the same chain as {id},")
                };
                let detail =
                    format!("{which} has not ended. Only a finished action can be erased: cancel it, or wait.");
                return Err(Reason::ActionOpen.because(detail));
            }
            chains.push(chain.iter().map(|it| it.action.id.clone()).collect::<Vec<_>>());
        }
        for chain in &chains {
            let mut trusted = Vec::new();
            for id in chain {
                trusted.push(self.trust(self.find(id).await?.ok_or_else(Refusal::unknown_action)?).await?);
            }
            self.erase_all(&trusted, Order::new(by, &reason)).await?;
        }
        self.scrub().await.map(|()| chains.concat())
    }

    /// The action first, and then all that it was deferred from or to, corrects or was corrected by.
    async fn chain_of(&self, first: Arc<Stored>) -> Result<Vec<Arc<Stored>>, Refusal> {
        let (mut chain, mut looked_at) = (vec![first], 0);
        while let Some(action) = chain.get(looked_at).map(|it| it.action.clone()) {
            looked_at += 1;
            let mut ids = self.store.successors_of(&action.id).await.map_err(unavailable)?;
            ids.extend(action.predecessor.clone());
            ids.retain(|id| !chain.iter().any(|known| known.action.id == *id));
            for id in ids {
                // The column that found it is not signed.
                let is_linked = |it: &Arc<Stored>| {
                    it.action.predecessor.as_ref() == Some(&action.id) || action.predecessor.as_ref() == Some(&id)
                };
                chain.extend(self.find(&id).await?.filter(is_linked));
            }
        }
        Ok(chain)
    }

    async fn scrub(&self) -> Result<(), Refusal> {
        let is_empty = self.store.scrub().await.map_err(unavailable)?;
        is_empty.then_some(()).ok_or_else(|| {
            let why = "It is erased, but a reader keeps the database's log, which has a copy, from being emptied.";
            Refusal { detail: format!("{why} Erase it again once that reader has ended."), ..busy(why) }
        })
    }

    /// The actions are of one tenant. Gives how many of them had anything left to erase.
    async fn erase_all(&self, actions: &[Trusted], order: Order<'_>) -> Result<usize, Refusal> {
        let mut remains = Vec::new();
        for trusted in actions {
            self.erase_veto(&trusted.stored.action).await?;
            remains.extend(self.remains(trusted, order)?.map(|row| (trusted.stored.action.id.clone(), row)));
        }
        let Some(first) = actions.first().filter(|_| !remains.is_empty()) else { return Ok(0) };
        let payload = json!({"actions": remains.iter().map(|(id, _)| id).collect::<Vec<_>>(), "reason": order.reason});
        let trail = Act::new(&first.stored.action.tenant, Kind::ActionErased, order.by, payload).trail(&self.key);
        self.store.erase(&remains, &trail).await.map(|()| remains.len()).map_err(|error| match error {
            StoreError::Conflict => busy("The action was changing just then."),
            error => unavailable(error),
        })
    }

    /// A rejection stands against the same call, and quotes its note.
    async fn erase_veto(&self, action: &Action) -> Result<(), Refusal> {
        if action.state != State::Rejected {
            return Ok(());
        }
        let (entry, id) = (books::veto(action), action.id.clone());
        let basis = Basis::of_entries(vec![entry.key.clone()]);
        let erase = move |mut books: Books| {
            if let Some(veto) = books.get(&entry).ok().flatten().filter(|veto| veto.action == id) {
                books.set(entry.clone(), &Veto { message: "it was rejected.".to_owned(), ..veto });
            }
            (Changes { books, ..Changes::default() }, ())
        };
        self.store.commit(basis, erase).await.map_err(unavailable)
    }

    /// Messages and errors may quote arguments, and a reservation holds an amount. `None` if nothing is left to erase.
    fn remains(
        &self,
        Trusted { stored, document, .. }: &Trusted,
        order: Order<'_>,
    ) -> Result<Option<ActionRow>, Refusal> {
        let action = &*stored.action;
        let redacted = keyturn_record::redact(stored.record(), |event| order.takes(event), &self.keys(), &self.key);
        let redacted = redacted.map_err(|failure| damaged(&action.id, &failure.to_string()))?;
        if stored.erased_at.is_some() && redacted.is_none() {
            return Ok(None);
        }
        let message =
            format!("It was {}, and its arguments and result have since been erased.", action.state.in_words());
        let mut left = Action { message, errors: Vec::new(), reservation: None, ..action.clone() };
        left.approval.iter_mut().flat_map(|it| &mut it.ballots).for_each(|ballot| ballot.vote.statement.note.clear());
        let (data, document) = (json!(left).to_string(), document.erased());
        let erasure = Erasure {
            action: action.id.clone(),
            at: clock::now(),
            state_sha256: Digest::of(&data),
            document_sha256: document.digest(),
        };
        Ok(Some(ActionRow {
            version: stored.row.version + 1,
            data: data.into(),
            document: document.bytes().clone(),
            record: redacted.map_or_else(|| stored.record().clone(), Into::into),
            erasure: Some(erasure.sign(&self.key)),
            ..ActionRow::default()
        }))
    }
}

impl Engine {
    pub async fn erase(&self, by: &Caller, id: &str, reason: String) -> Result<Arc<Stored>, Refusal> {
        let stored = self.evidence(by, id).await?;
        if !self.config().directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can erase an action."));
        }
        self.check_current().await?;
        // One that has just ended may be a moment from its seal.
        for member in self.authority.chain_of(stored).await? {
            self.evidence(by, &member.action.id).await?;
        }
        self.authority.erase(&[id.to_owned()], Some(by), reason).await?;
        self.mark_change();
        self.action(by, id).await
    }

    /// Without its document an action cannot be stepped, and it has ended anyway.
    pub(crate) async fn refuse_for_erased(self: &Arc<Self>, action: &Action, command: &Command) -> Refusal {
        let Some(by) = command.caller().filter(|by| self.config().directory.may_see(by, action)) else {
            return Refusal::unknown_action();
        };
        let reason = if matches!(command, Command::Vote { .. }) { Reason::VoteClosed } else { Reason::ActionFinal };
        let refusal = reason.because(format!("The action has ended: it was {}.", action.state.in_words()));
        self.list_refusal(by, action, &refusal).await;
        refusal
    }
}
