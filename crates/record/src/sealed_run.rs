//! The record as a file: its events, and the checkpoint over them.

use ciborium::Value;
use keyturn_core::digest::Digest;
use keyturn_core::keys::Keyring;

use crate::audit::{self, Account};
use crate::checkpoint::Checkpoint;
use crate::envelope::{Envelope, decode_stream};
use crate::failure::{Failure, require};
use crate::{cbor, governance, merkle};

#[derive(Debug)]
pub struct Verified {
    pub origin: String,
    pub root: Digest,
    pub kid: String,
    pub events: Vec<Envelope>,
    /// Whether it has any `dispatch.*` event. One without says nothing of what was admitted.
    pub is_governed: bool,
    /// `None` for a record that is not Keyturn's.
    pub account: Option<Account>,
}

pub fn encode<'a>(events: impl Iterator<Item = &'a [u8]>, checkpoint: &[u8]) -> Vec<u8> {
    cbor::encode(&cbor::map([
        ("events", Value::Array(events.map(Value::from).collect())),
        ("checkpoint", checkpoint.into()),
    ]))
}

/// Checks form, signature, root, order and governance, and then what Keyturn's own events say.
pub fn verify(record: &[u8], keys: &Keyring) -> Result<Verified, Failure> {
    let (bytes, checkpoint, kid) = authenticate(record, keys)?;
    let events = decode_stream(&bytes)?;
    governance::check(&events)?;
    let account = audit::check(&checkpoint.origin, &events, &bytes, keys)?;
    let is_governed = events.iter().any(|event| event.kind.starts_with("dispatch."));
    Ok(Verified { origin: checkpoint.origin, root: checkpoint.root, kid, events, is_governed, account })
}

/// A record's events, with no check of its signature.
pub fn read_events(record: &[u8]) -> Result<Vec<Envelope>, Failure> {
    decode_stream(&split(record)?.0)
}

/// The events' bytes, shown to be exactly those that a trusted key signed.
pub fn authenticate(record: &[u8], keys: &Keyring) -> Result<(Vec<Vec<u8>>, Checkpoint, String), Failure> {
    let (events, checkpoint) = split(record)?;
    let (checkpoint, kid) = Checkpoint::verify(&checkpoint, keys)?;
    require(!events.is_empty(), "record.empty", "the record has no events")?;
    if events.len() as u64 != checkpoint.size {
        let detail = format!("the record has {} events, but {} were signed", events.len(), checkpoint.size);
        return Err(Failure::new("record.size_mismatch", detail));
    }
    let leaves = events.iter().map(|event| merkle::leaf(event));
    require(
        merkle::root(leaves) == checkpoint.root,
        "record.root_mismatch",
        "the events are not those that were signed",
    )?;
    Ok((events, checkpoint, kid))
}

fn split(record: &[u8]) -> Result<(Vec<Vec<u8>>, Vec<u8>), Failure> {
    let map = cbor::decode(record).map_err(|failure| failure.coded("record.decode"))?;
    let parts = || {
        let events = cbor::field(&map, "events")?.as_array()?.iter().map(|event| event.as_bytes().cloned());
        Some((events.collect::<Option<Vec<_>>>()?, cbor::field(&map, "checkpoint")?.as_bytes()?.clone()))
    };
    let (events, checkpoint) =
        parts().ok_or_else(|| Failure::new("record.decode", "it is not a Provetrail sealed run"))?;
    let is_canonical = encode(events.iter().map(Vec::as_slice), &checkpoint) == record;
    require(is_canonical, "record.non_canonical", "the record is not in deterministic form")?;
    Ok((events, checkpoint))
}
