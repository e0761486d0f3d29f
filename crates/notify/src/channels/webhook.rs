//! Posts a webhook's notices, oldest first.

use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_config::{Config, WebhookFormat};
use keyturn_core::model::Action;
use keyturn_store::{Notice, Stored, clock};
use keyturn_tools::{Setback, Undelivered};
use serde_json::json;

use crate::channel::{Channel, Delivery, notice};
use crate::progress::{Progress, backoff};
use crate::wording::Announcement;

/// No post starts later than this, so that a crash repeats few.
const START_WITHIN: Duration = Duration::from_secs(3);
/// Slack takes one message a second at each address.
const SLACKS_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

const KIND: &str = "webhook";

/// A lane for each webhook.
pub(super) const CHANNEL: Channel = Channel {
    notices,
    send: |delivery| (delivery.kind == KIND).then(|| Box::pin(async { Ok(send(delivery).await) }) as _),
};

fn notices(before: Option<&Action>, Stored { action, row, .. }: &Stored, config: &Config) -> Vec<Notice> {
    let has_entered = before.is_none_or(|before| before.state() != action.state());
    let webhooks = config
        .webhooks
        .iter()
        .filter(|(_, it)| has_entered && it.tenant == action.tenant && it.events.contains(&action.state()));
    let announce = |(name, _): (&String, _)| {
        let id = format!("msg_{:.32}", Digest::of_json(&json!([action.id, row.version, name])));
        notice(KIND, name, json!(Announcement::new(id, action)).to_string())
    };
    webhooks.map(announce).collect()
}

async fn send(delivery: &Delivery<'_>) -> Progress {
    let Delivery { name, batch, snapshot, wording, .. } = *delivery;
    let started_at = clock::now();
    let sender = snapshot.secrets.webhooks.get(name).filter(|sender| !sender.is_gone());
    let (Some(webhook), Some(sender)) = (snapshot.config.webhooks.get(name), sender) else {
        return Progress::of_all(batch, Duration::ZERO);
    };
    let mut progress = Progress::default();
    for (seq, notice) in batch.notices.iter().take_while(|_| clock::now() < started_at + START_WITHIN) {
        if let Ok(announcement) = serde_json::from_str::<Announcement>(&notice.body) {
            let body = wording.webhook(&announcement, webhook.format);
            match sender.post(&announcement.message_id, body, clock::now()).await {
                Ok(()) => {}
                Err(Undelivered::ForGood(why)) => {
                    tracing::error!(webhook = name, why, "a webhook is gone, and gets nothing more until a reload");
                    return Progress::of_all(batch, Duration::ZERO);
                }
                Err(Undelivered::ForNow(Setback { why, retry_after })) => {
                    tracing::warn!(webhook = name, why, "a webhook was not delivered, and will be tried again");
                    progress.failed.push(*seq);
                    progress.pause = retry_after.unwrap_or_default().clamp(backoff(batch), LONGEST_RETRY_AFTER);
                    break;
                }
            }
        }
        progress.done.push(*seq);
        if webhook.format == WebhookFormat::Slack {
            progress.pause = SLACKS_PAUSE;
            break;
        }
    }
    progress
}
