//! The queues of the outbox.

use keyturn_core::notice::Topic;
use keyturn_store::{Notice, clock};

/// Each is sent from, paced and backed off on its own.
pub enum Lane<'a> {
    Mail { topic: Topic, person: &'a str },
    Webhook(&'a str),
}

impl<'a> Lane<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        Some(match name.split_once('/')? {
            ("webhook", name) => Self::Webhook(name),
            (topic, person) => Self::Mail { topic: Topic::named(topic)?, person },
        })
    }

    pub(crate) fn notice(&self, body: String) -> Notice {
        let lane = match self {
            Self::Mail { topic, person } => format!("{topic}/{person}"),
            Self::Webhook(name) => format!("webhook/{name}"),
        };
        Notice { lane, created_at: clock::now(), body }
    }
}
