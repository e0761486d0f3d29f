//! Posts a webhook's notices, oldest first.

use std::time::Duration;

use keyturn_config::WebhookFormat;
use keyturn_core::action::Action;
use keyturn_core::digest::Digest;
use keyturn_core::state::{Code, State};
use keyturn_core::time::Time;
use keyturn_store::Parcel;
use keyturn_tools::{Setback, Undelivered};
use serde::{Deserialize, Serialize};

use super::Wording;
use super::courier::{Delivery, backoff};
use crate::{Engine, clock};

/// No post starts later than this, so that a crash repeats few.
const START_WITHIN: Duration = Duration::from_secs(3);
/// Slack takes one message a second at each address.
const SLACKS_PAUSE: Duration = Duration::from_secs(1);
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
        let sender = active.secrets.webhooks.get(name).filter(|sender| !sender.is_gone());
        let (Some(webhook), Some(sender)) = (active.config.webhooks.get(name), sender) else {
            return Delivery::of_all(parcel, Duration::ZERO);
        };
        let mut delivery = Delivery::default();
        for (seq, notice) in parcel.notices.iter().take_while(|_| clock::now() < started_at + START_WITHIN) {
            if let Ok(announcement) = serde_json::from_str::<Announcement>(&notice.body) {
                let body = wording.webhook(&announcement, webhook.format);
                match sender.post(&announcement.message_id, body, clock::now()).await {
                    Ok(()) => {}
                    Err(Undelivered::ForGood(why)) => {
                        tracing::error!(webhook = name, why, "a webhook is gone, and gets nothing more until a reload");
                        return Delivery::of_all(parcel, Duration::ZERO);
                    }
                    Err(Undelivered::ForNow(Setback { why, retry_after })) => {
                        tracing::warn!(webhook = name, why, "a webhook was not delivered, and will be tried again");
                        delivery.failed.push(*seq);
                        delivery.pause = retry_after.unwrap_or_default().clamp(backoff(parcel), LONGEST_RETRY_AFTER);
                        break;
                    }
                }
            }
            delivery.done.push(*seq);
            if webhook.format == WebhookFormat::Slack {
                delivery.pause = SLACKS_PAUSE;
                break;
            }
        }
        delivery
    }
}
