//! Posts a webhook's notices, oldest first.

use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::digest::Digest;
use keyturn_core::state::{Code, State};
use keyturn_core::time::Time;
use keyturn_store::Parcel;
use keyturn_tools::{Undelivered, post_webhook};
use serde::{Deserialize, Serialize};

use super::Wording;
use super::courier::{Delivery, backoff};
use crate::{Engine, clock};

/// No post starts later than this, so that the last one ends within the lane's lease.
const START_WITHIN: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// That an action entered a state.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    /// The same in every try.
    message_id: String,
    pub at: Time,
    pub id: String,
    pub digest: Digest,
    pub state: State,
    pub code: Code,
    pub agent: String,
    pub tool: String,
}

impl Announcement {
    pub(super) fn new(message_id: String, action: &Action) -> Self {
        let (id, agent, tool) = (action.id.clone(), action.agent.clone(), action.tool.clone());
        Self {
            message_id,
            at: action.updated_at,
            id,
            digest: action.digest,
            state: action.state,
            code: action.code,
            agent,
            tool,
        }
    }
}

impl Engine {
    pub(super) async fn send_webhooks(&self, parcel: &Parcel, name: &str, wording: &dyn Wording) -> Delivery {
        let (active, started_at) = (self.active(), clock::now());
        let (Some(webhook), Some(secret)) = (active.config.webhooks.get(name), active.secrets.webhooks.get(name))
        else {
            return Delivery::of_all(parcel, Duration::ZERO);
        };
        let mut delivery = Delivery::default();
        for (seq, notice) in parcel.notices.iter().take_while(|_| clock::now() < started_at + START_WITHIN) {
            if let Ok(announcement) = serde_json::from_str::<Announcement>(&notice.body) {
                let body = wording.webhook(&announcement, webhook.format);
                let posted =
                    post_webhook(&webhook.endpoint, secret.as_ref(), &announcement.message_id, body, clock::now());
                if let Err(Undelivered { why, retry_after }) = posted.await {
                    tracing::warn!(webhook = name, why, "a webhook was not delivered, and will be tried again");
                    delivery.failed.push(*seq);
                    delivery.pause = retry_after.unwrap_or_default().clamp(backoff(parcel), LONGEST_RETRY_AFTER);
                    break;
                }
            }
            delivery.done.push(*seq);
        }
        delivery
    }
}
