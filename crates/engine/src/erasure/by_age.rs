//! Erasing actions some time after their end. The ledgers list them in that order.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::books::{self, Books};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_store::{Basis, Changes};

use super::Order;
use crate::alarm::LONGEST_SLEEP;
use crate::identity::Authority;
use crate::stored::Stored;
use crate::telemetry::is_time_to_log;
use crate::{Engine, clock, unavailable};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

impl Authority {
    /// Erases every action that ended before a time. Gives their number, and whether that was all of them.
    pub async fn erase_before(&self, time: Time) -> (usize, Result<(), Refusal>) {
        let (count, erased) = self.erase_each_tenant(time).await;
        // Also with nothing erased: an earlier run may have been kept from it.
        (count, self.scrub().await.and(erased))
    }

    /// One tenant's failure holds up no other.
    async fn erase_each_tenant(&self, time: Time) -> (usize, Result<(), Refusal>) {
        let (mut count, mut outcome) = (0, self.update_ledgers(None).await);
        match self.store.ledger_heads().await {
            Ok(heads) => {
                for tenant in heads.keys() {
                    outcome = outcome.and(self.erase_tenant(tenant, time, &mut count).await);
                }
            }
            Err(error) => outcome = Err(unavailable(error)),
        }
        (count, outcome)
    }

    async fn erase_tenant(&self, tenant: &str, time: Time, count: &mut usize) -> Result<(), Refusal> {
        let cursor = books::erased_through(tenant);
        let mut after = self.entry(&cursor).await?.unwrap_or(0);
        loop {
            let mut page = self.store.ledger_page(tenant, after, i64::MAX, true).await.map_err(unavailable)?;
            page.retain(|listing| listing.listed_at < time);
            let Some(last) = page.last() else { return Ok(()) };
            after = last.seq;
            let mut due = Vec::new();
            for row in page.into_iter().filter_map(|listing| listing.action).filter(|row| row.erasure.is_none()) {
                match async { self.trust(Arc::new(Stored::decode(row, &self.keys())?)).await }.await {
                    Ok(it) => due.extend((it.stored.action.sealed && it.stored.action.updated_at < time).then_some(it)),
                    // A damaged action is logged, and left as the evidence that it is.
                    Err(refusal) if refusal.reason == Reason::RecordInvalid => {}
                    Err(refusal) => return Err(refusal),
                }
            }
            *count += self.erase_all(&due, Order::new(None, "by age")).await?;
            let cursor = cursor.clone();
            let basis = Basis::of_entries(vec![cursor.key.clone()]);
            let advance = move |mut books: Books| {
                books.set(cursor.clone(), &after);
                (Changes { books, ..Changes::default() }, ())
            };
            self.store.commit(basis, advance).await.map_err(unavailable)?;
        }
    }
}

impl Engine {
    pub(crate) async fn erase_by_age(self: Arc<Self>) {
        let erase = async {
            // The gate may have been killed between an erasure and its scrub.
            let mut is_scrubbed = false;
            loop {
                let age = self.config().erase_after;
                if let Some(age) = age
                    && self.check_current().await.is_ok()
                {
                    let (count, mut outcome) = self.authority.erase_each_tenant(clock::now() - age).await;
                    if count > 0 || !is_scrubbed {
                        let scrubbed = self.authority.scrub().await;
                        is_scrubbed = scrubbed.is_ok();
                        outcome = outcome.and(scrubbed);
                    }
                    if let Some(refusal) = outcome.err().filter(|_| is_time_to_log("erasure")) {
                        tracing::error!(%refusal, "erasure by age is not complete, and will be tried again");
                    }
                }
                tokio::time::sleep(age.unwrap_or(LONGEST_SLEEP).clamp(SHORTEST_PAUSE, LONGEST_SLEEP)).await;
            }
        };
        self.stopping.run_until_cancelled(erase).await;
    }
}
