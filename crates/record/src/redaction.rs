//! Taking people's words out of a sealed record.
//!
//! A changed event keeps the hash that it had, so the root that the ledger lists can still be worked out, and shows that
//! no other event has changed. The gate signs the record anew.

use keyturn_base::keys::{Keyring, Signer};
use keyturn_core::events::Payload;
use keyturn_core::model::Signed;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::checkpoint::Checkpoint;
use crate::envelope::Envelope;
use crate::erased::{FORMER_LEAF, SALT};
use crate::failure::Failure;
use crate::{merkle, sealed_run};

/// The record without the words of the chosen events. `None` if it has no such words.
pub fn redact(
    record: &[u8],
    is_chosen: impl Fn(&Envelope) -> bool,
    keys: &Keyring,
    key: &dyn Signer,
) -> Result<Option<Vec<u8>>, Failure> {
    let (mut events, head, _) = sealed_run::authenticate(record, keys)?;
    for bytes in &mut events {
        let mut event = Envelope::decode(bytes)?;
        if event.words().is_some() && is_chosen(&event) {
            erase_words(&mut event)?;
            event.payload[FORMER_LEAF] = merkle::leaf(bytes).to_string().into();
            *bytes = event.encode();
        }
    }
    let root = merkle::root(events.iter().map(|event| merkle::leaf(event)));
    let has_changed = root != head.root;
    Ok(has_changed
        .then(|| sealed_run::encode(events.iter().map(Vec::as_slice), &Checkpoint { root, ..head }.sign(key))))
}

fn erase_words(event: &mut Envelope) -> Result<(), Failure> {
    if let Some(Payload::VoteCast(mut ballot)) = event.read()? {
        ballot.vote.erase_note();
        event.payload["vote"] = json!(ballot.vote);
    } else if let Ok(mut signed) = Signed::deserialize(&event.payload["signed"]) {
        signed.erase();
        event.payload["signed"] = json!(signed);
    } else if let Some(words) = event.place_of_words().and_then(|place| event.payload.pointer_mut(place)) {
        *words = Value::from("");
    }
    if let Some(fields) = event.payload.as_object_mut() {
        fields.remove(SALT);
    }
    Ok(())
}
