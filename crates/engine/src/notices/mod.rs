//! Email and webhooks. A step writes its notices to the outbox, and a courier takes them from there.

mod courier;
mod mail;
mod webhook;

use keyturn_config::{Config, WebhookFormat};
use keyturn_core::action::Action;
use keyturn_core::digest::Digest;
use keyturn_core::notice::{Topic, people_to_tell};
use keyturn_store::Notice;
use keyturn_tools::Mail;
use serde_json::json;

pub use self::mail::Letter;
pub use self::webhook::Announcement;
use crate::clock;
use crate::stored::Stored;

/// Puts notices into words. That is a door's job, since it knows the pages that they link to.
pub trait Wording: Send + Sync {
    fn mail(&self, letter: &Letter<'_>) -> Result<Mail, String>;
    fn webhook(&self, announcement: &Announcement, format: WebhookFormat) -> String;
}

/// Each is sent from, paced and backed off on its own.
enum Lane<'a> {
    Mail { topic: Topic, person: &'a str },
    Webhook(&'a str),
}

impl<'a> Lane<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        Some(match name.split_once('/')? {
            ("webhook", name) => Self::Webhook(name),
            (topic, person) => Self::Mail { topic: Topic::named(topic)?, person },
        })
    }

    fn notice(&self, body: String) -> Notice {
        let lane = match self {
            Self::Mail { topic, person } => format!("{topic}/{person}"),
            Self::Webhook(name) => format!("webhook/{name}"),
        };
        Notice { lane, created_at: clock::now(), body }
    }
}

/// No notice holds arguments, so none outlives an erasure.
pub(crate) fn of_step(before: Option<&Action>, after: &Stored, config: &Config) -> Vec<Notice> {
    let (action, mut notices) = (&*after.action, Vec::new());
    if config.email.is_some() {
        let people = people_to_tell(before, action, &config.directory).into_iter();
        notices.extend(people.map(|(person, topic)| Lane::Mail { topic, person }.notice(action.id.clone())));
    }
    let has_entered = before.is_none_or(|before| before.state != action.state);
    for (name, webhook) in &config.webhooks {
        if has_entered && webhook.tenant == action.tenant && webhook.events.contains(&action.state) {
            let id = format!("msg_{:.32}", Digest::of_json(&json!([action.id, after.row.version, name])));
            notices.push(Lane::Webhook(name).notice(json!(Announcement::new(id, action)).to_string()));
        }
    }
    notices
}

pub(crate) fn of_enrolment(person: &str, proof: &str, config: &Config) -> Option<Notice> {
    config.email.as_ref().and(config.directory.people.get(person)?.email.as_ref())?;
    Some(Lane::Mail { topic: Topic::KeyEnrolled, person }.notice(proof.to_owned()))
}
