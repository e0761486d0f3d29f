//! Erasing the arguments and results of finished actions. Their records hold only hashes, and stay as they are.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::books::{self, Books};
use keyturn_core::digest::Digest;
use keyturn_core::directory::Caller;
use keyturn_core::erasure::Erasure;
use keyturn_core::event::Kind;
use keyturn_core::machine::Command;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_store::{ActionRow, Basis, Changes, StoreError};
use serde_json::json;

use crate::alarm::LONGEST_SLEEP;
use crate::commands::checked_reason;
use crate::identity::Authority;
use crate::ledger::Act;
use crate::stored::{Stored, Trusted};
use crate::{Engine, busy, clock, unavailable};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

impl Authority {
    /// Erasing it again changes nothing.
    pub async fn erase(&self, id: &str, by: Option<&Caller>, reason: &str) -> Result<(), Refusal> {
        let stored = self.find(id).await?.ok_or_else(Refusal::unknown_action)?;
        if !stored.action.sealed {
            return Err(
                Reason::ActionOpen.because("Only a finished action can be erased. Cancel it, or wait for its end.")
            );
        }
        if stored.erased_at.is_none() {
            self.erase_all(&[self.trust(stored).await?], by, reason).await?;
        }
        self.scrub().await
    }

    async fn scrub(&self) -> Result<(), Refusal> {
        let is_empty = self.store.scrub().await.map_err(unavailable)?;
        is_empty.then_some(()).ok_or_else(|| {
            busy("It is erased, but a reader keeps the database's log, which has a copy, from being emptied.")
        })
    }

    /// Erases every action that ended before a time, and gives their number. The ledgers list them in that order.
    pub async fn erase_before(&self, time: Time) -> Result<usize, Refusal> {
        self.update_ledgers(None).await?;
        let mut count = 0;
        for tenant in self.store.ledger_heads().await.map_err(unavailable)?.into_keys() {
            let cursor = books::erased_through(&tenant);
            let mut after = self.entry(&cursor).await?.unwrap_or(0);
            loop {
                let mut page = self.store.ledger_page(&tenant, after, i64::MAX, true).await.map_err(unavailable)?;
                page.retain(|listing| listing.listed_at < time);
                let Some(last) = page.last() else { break };
                after = last.seq;
                let mut due = Vec::new();
                // A damaged action is logged, and left as the evidence that it is.
                for row in page.into_iter().filter_map(|listing| listing.action).filter(|row| row.erasure.is_none()) {
                    if let Ok(stored) = Stored::decode(row, &self.keys()) {
                        due.extend(
                            self.trust(Arc::new(stored))
                                .await
                                .ok()
                                .filter(|it| it.stored.action.sealed && it.stored.action.updated_at < time),
                        );
                    }
                }
                self.erase_all(&due, None, "by age").await?;
                count += due.len();
                let cursor = cursor.clone();
                let basis = Basis::of_entries(vec![cursor.key.clone()]);
                let advance = move |mut books: Books| {
                    books.set(cursor.clone(), &after);
                    (Changes { books, ..Changes::default() }, ())
                };
                self.store.commit(basis, advance).await.map_err(unavailable)?;
            }
        }
        if count > 0 {
            self.scrub().await?;
        }
        Ok(count)
    }

    async fn erase_all(&self, actions: &[Trusted], by: Option<&Caller>, reason: &str) -> Result<(), Refusal> {
        let Some(first) = actions.first() else { return Ok(()) };
        let remains: Vec<_> = actions.iter().map(|it| (it.stored.action.id.clone(), self.remains(it))).collect();
        let payload = json!({"actions": remains.iter().map(|(id, _)| id).collect::<Vec<_>>(), "reason": reason});
        let trail = Act::new(&first.stored.action.tenant, Kind::ActionErased, by, payload).trail(&self.key);
        self.store.erase(&remains, &trail).await.map_err(|error| match error {
            StoreError::Conflict => busy("The action was changing just then."),
            error => unavailable(error),
        })
    }

    /// Messages and errors may quote arguments, and a reservation holds an amount.
    fn remains(&self, Trusted { stored, document, .. }: &Trusted) -> ActionRow {
        let (action, at) = (&*stored.action, clock::now());
        let message =
            format!("It was {}, and its arguments and result have since been erased.", action.state.in_words());
        let data = json!(Action { message, errors: Vec::new(), reservation: None, ..action.clone() }).to_string();
        let document = document.erased();
        let erasure = Erasure {
            action: action.id.clone(),
            at,
            state_sha256: Digest::of(&data),
            document_sha256: document.digest(),
        };
        ActionRow {
            version: stored.row.version + 1,
            data: data.into(),
            document: document.bytes().clone(),
            erasure: Some(erasure.sign(&self.key)),
            ..ActionRow::default()
        }
    }
}

impl Engine {
    pub async fn erase(&self, by: &Caller, id: &str, reason: String) -> Result<Arc<Stored>, Refusal> {
        self.evidence(by, id).await?;
        if !self.config().directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can erase an action."));
        }
        self.check_current().await?;
        self.authority.erase(id, Some(by), &checked_reason(reason)?).await?;
        self.action(by, id).await
    }

    pub(crate) async fn erase_by_age(self: Arc<Self>) {
        let erase = async {
            loop {
                let age = self.config().erase_after;
                if let Some(age) = age
                    && self.check_current().await.is_ok()
                {
                    // A failure is logged, and the next round goes on from the same place.
                    let _ = self.authority.erase_before(clock::now() - age).await;
                }
                tokio::time::sleep(age.unwrap_or(LONGEST_SLEEP).clamp(SHORTEST_PAUSE, LONGEST_SLEEP)).await;
            }
        };
        self.stopping.run_until_cancelled(erase).await;
    }

    /// Without its document an action cannot be stepped, and it has ended anyway.
    pub(crate) async fn refuse_for_erased(&self, action: &Action, command: &Command) -> Refusal {
        let Some(by) = command.caller().filter(|by| self.config().directory.may_see(by, action)) else {
            return Refusal::unknown_action();
        };
        let reason = if matches!(command, Command::Vote { .. }) { Reason::VoteClosed } else { Reason::ActionFinal };
        let refusal = reason.because(format!("The action has ended: it was {}.", action.state.in_words()));
        self.list_refusal(by, action, &refusal).await;
        refusal
    }
}
