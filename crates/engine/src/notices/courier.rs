//! Empties the outbox. It runs beside the actions, so a server that hangs slows none of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use keyturn_core::refusal::Refusal;
use keyturn_core::time::Time;
use keyturn_store::Parcel;

use super::{Lane, Wording};
use crate::alarm::LONGEST_SLEEP;
use crate::{Engine, clock, unavailable};

/// It is renewed for as long as a sending takes.
const LEASE: Duration = Duration::from_secs(20);
/// Webhooks are not counted: there is one lane for each, and a mail server must not hold them up.
const MAILS_AT_ONCE: usize = 8;
const NOTICES_AT_ONCE: i64 = 1000;
const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 24 * 3600);
const SHORTEST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// What came of a parcel.
#[derive(Default)]
pub(super) struct Delivery {
    pub done: Vec<i64>,
    pub failed: Vec<i64>,
    pub pause: Duration,
}

impl Delivery {
    pub fn of_all(parcel: &Parcel, pause: Duration) -> Self {
        Self { done: parcel.notices.iter().map(|(seq, _)| *seq).collect(), failed: Vec::new(), pause }
    }
}

pub(super) fn backoff(parcel: &Parcel) -> Duration {
    (parcel.pause * 2).clamp(SHORTEST_BACKOFF, LONGEST_BACKOFF)
}

impl Engine {
    /// Runs until the engine stops. What was under way then is sent again, under the same id.
    pub async fn deliver_notices(self: Arc<Self>, wording: Arc<dyn Wording>) {
        let deliver = async {
            let (mut sending, mut held) = (FuturesUnordered::new(), HashSet::<String>::new());
            loop {
                self.outbox_alarm.clear();
                let is_mail = |lane: &str| matches!(Lane::parse(lane), Some(Lane::Mail { .. }));
                let (lanes, mut next) = self.lanes().await;
                for (lane, not_before) in lanes {
                    let is_full = is_mail(&lane) && held.iter().filter(|lane| is_mail(lane)).count() >= MAILS_AT_ONCE;
                    if not_before > clock::now() {
                        next = next.min(not_before);
                    } else if !is_full && held.insert(lane.clone()) {
                        sending.push(tokio::spawn(self.clone().serve_lane(lane, wording.clone())));
                    }
                }
                tokio::select! {
                    () = self.outbox_alarm.rung(next) => {}
                    Some(Ok(lane)) = sending.next() => drop(held.remove(&lane)),
                }
            }
        };
        self.stopping.run_until_cancelled(deliver).await;
    }

    /// The lanes with notices, the longest rested first, and when to look again at the latest.
    async fn lanes(&self) -> (Vec<(String, Time)>, Time) {
        let Ok(mut lanes) = self.store().busy_lanes().await.map_err(unavailable) else {
            return (Vec::new(), clock::now() + SHORTEST_BACKOFF);
        };
        lanes.sort_by_key(|(_, not_before)| *not_before);
        (lanes, clock::now() + LONGEST_SLEEP)
    }

    async fn serve_lane(self: Arc<Self>, lane: String, wording: Arc<dyn Wording>) -> String {
        if self.send_parcel(&lane, &*wording).await.is_err() {
            tokio::time::sleep(SHORTEST_BACKOFF).await;
        }
        lane
    }

    async fn send_parcel(&self, lane: &str, wording: &dyn Wording) -> Result<(), Refusal> {
        // A node with an old config would drop the notices of a person or a webhook that it does not know.
        self.check_current().await?;
        let taken = self.store().take_lane(lane, clock::now(), LEASE, NOTICES_AT_ONCE).await.map_err(unavailable)?;
        let Some(parcel) = taken else { return Ok(()) };
        let mut sending = std::pin::pin!(async {
            match Lane::parse(lane) {
                Some(Lane::Mail { topic, person }) => self.send_mail(&parcel, topic, person, wording).await,
                Some(Lane::Webhook(name)) => Ok(self.send_webhooks(&parcel, name, wording).await),
                None => Ok(Delivery::of_all(&parcel, Duration::ZERO)),
            }
        });
        let mut delivery = loop {
            match tokio::time::timeout(LEASE / 4, &mut sending).await {
                Ok(delivery) => break delivery?,
                Err(_) => drop(self.store().keep_lane(lane, clock::now() + LEASE).await.map_err(unavailable)),
            }
        };
        let old = parcel.notices.iter().filter(|(_, notice)| notice.created_at + GIVE_UP_AFTER < clock::now());
        let given_up: Vec<_> = old.map(|(seq, _)| *seq).filter(|_| !delivery.failed.is_empty()).collect();
        if !given_up.is_empty() {
            tracing::error!(lane, count = given_up.len(), "notices were given up after three days");
        }
        delivery.done.extend(given_up);
        let Delivery { done, failed, pause } = delivery;
        self.store().release_lane(lane, &done, &failed, clock::now(), pause).await.map_err(unavailable)
    }
}
