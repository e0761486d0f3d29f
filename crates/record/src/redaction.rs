//! Taking people's words out of a sealed record.
//!
//! A changed event keeps the hash that it had, so the root that the ledger lists can still be worked out, and shows that
//! no other event has changed. The gate signs the record anew.

use keyturn_core::digest::Digest;
use keyturn_core::event::Kind;
use keyturn_core::keys::{Keyring, PrivateKey};
use serde_json::Value;

use crate::checkpoint::Checkpoint;
use crate::envelope::Envelope;
use crate::failure::{Failure, require};
use crate::{merkle, sealed_run};

const FORMER_LEAF: &str = "erased_from";

impl Envelope {
    /// Where its payload has a vote's note, or somebody's reason.
    fn place_of_words(&self) -> Option<&'static str> {
        match Kind::named(&self.kind)? {
            Kind::VoteCast => Some("/vote/statement/note"),
            Kind::Cancelled | Kind::Resumed | Kind::Resolved => Some("/reason"),
            _ => None,
        }
    }

    pub fn words(&self) -> Option<&str> {
        self.payload.pointer(self.place_of_words()?)?.as_str().filter(|words| !words.is_empty())
    }

    pub fn is_redacted(&self) -> bool {
        self.place_of_words().is_some() && self.payload.get(FORMER_LEAF).is_some()
    }
}

/// The record without the words of the chosen events. `None` if it has no such words.
pub fn redact(
    record: &[u8],
    is_chosen: impl Fn(&Envelope) -> bool,
    keys: &Keyring,
    key: &PrivateKey,
) -> Result<Option<Vec<u8>>, Failure> {
    let (mut events, head, _) = sealed_run::authenticate(record, keys)?;
    for bytes in &mut events {
        let mut event = Envelope::decode(bytes)?;
        let place = event.place_of_words().filter(|_| event.words().is_some() && is_chosen(&event));
        if let Some(words) = place.and_then(|place| event.payload.pointer_mut(place)) {
            *words = Value::from("");
            event.payload[FORMER_LEAF] = merkle::leaf(bytes).to_string().into();
            *bytes = event.encode();
        }
    }
    let root = merkle::root(events.iter().map(|event| merkle::leaf(event)));
    let has_changed = root != head.root;
    Ok(has_changed
        .then(|| sealed_run::encode(events.iter().map(Vec::as_slice), &Checkpoint { root, ..head }.sign(key))))
}

/// The root that the record had when it was sealed.
pub fn sealed_root(events: &[Envelope], bytes: &[Vec<u8>], root: Digest) -> Result<Digest, Failure> {
    if !events.iter().any(Envelope::is_redacted) {
        return Ok(root);
    }
    let is_sealed = events.last().is_some_and(|last| last.kind == Kind::Containment.as_str());
    require(is_sealed, "keyturn.malformed", "words are erased from a record that is not sealed")?;
    let leaf = |(event, bytes): (&Envelope, &Vec<u8>)| match event.payload[FORMER_LEAF].as_str() {
        Some(former) if event.is_redacted() => former.parse().ok(),
        _ => Some(merkle::leaf(bytes)),
    };
    let leaves: Option<Vec<Digest>> = events.iter().zip(bytes).map(leaf).collect();
    let leaves = leaves.ok_or_else(|| Failure::new("keyturn.malformed", "an erased event lacks its former hash"))?;
    Ok(merkle::root(leaves.into_iter()))
}
