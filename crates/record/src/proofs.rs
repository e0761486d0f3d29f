//! Provetrail's level 3: that an event is in a log, and that a log has only grown.

use ciborium::Value;
use keyturn_base::digest::Digest;
use keyturn_base::keys::Keyring;

use crate::checkpoint::Checkpoint;
use crate::envelope::Envelope;
use crate::failure::{Failure, require};
use crate::{cbor, merkle};

pub fn encode_event_proof(index: u64, size: u64, event: &[u8], path: &[Digest], checkpoint: &[u8]) -> Vec<u8> {
    cbor::encode(&cbor::map([
        ("size", size.into()),
        ("index", index.into()),
        ("canonical", event.into()),
        ("inclusion", cbor::from_hashes(path)),
        ("checkpoint", checkpoint.into()),
    ]))
}

pub fn encode_consistency(before: &[u8], after: &[u8], path: &[Digest]) -> Vec<u8> {
    cbor::encode(&cbor::map([("after", after.into()), ("proof", cbor::from_hashes(path)), ("before", before.into())]))
}

pub fn verify_event_proof(proof: &[u8], keys: &Keyring) -> Result<(Envelope, Checkpoint), Failure> {
    let map = decode(proof)?;
    let number = |name| cbor::field(&map, name).and_then(cbor::integer::<u64>);
    let parts = || {
        let (event, checkpoint) = (cbor::bytes(&map, "canonical")?, cbor::bytes(&map, "checkpoint")?);
        Some((number("index")?, number("size")?, event, cbor::hashes(&map, "inclusion")?, checkpoint))
    };
    let (index, size, event, path, checkpoint) = parts().ok_or_else(|| malformed("an event proof"))?;
    require_canonical(encode_event_proof(index, size, event, &path, checkpoint) == proof)?;
    let (checkpoint, _) = Checkpoint::verify(checkpoint, keys)?;
    require(size == checkpoint.size, "record.size_mismatch", "the proof's size is not the signed one")?;
    require(index < size, "record.index_out_of_range", "the index lies outside the signed log")?;
    let length = merkle::inclusion_path(index, size).len();
    require(path.len() >= length, "merkle.missing_node", "the path is shorter than the tree needs")?;
    let root = merkle::root_from_inclusion(merkle::leaf(event), index, size, &path);
    require(
        path.len() == length && root == checkpoint.root,
        "merkle.inclusion_invalid",
        "the event is not in the signed log",
    )?;
    Ok((Envelope::decode(event)?, checkpoint))
}

/// Gives the earlier checkpoint, and the later.
pub fn verify_consistency(proof: &[u8], keys: &Keyring) -> Result<[Checkpoint; 2], Failure> {
    let map = decode(proof)?;
    let parts = || Some((cbor::bytes(&map, "before")?, cbor::bytes(&map, "after")?, cbor::hashes(&map, "proof")?));
    let (before, after, path) = parts().ok_or_else(|| malformed("a consistency proof"))?;
    require_canonical(encode_consistency(before, after, &path) == proof)?;
    let ((before, _), (after, _)) = (Checkpoint::verify(before, keys)?, Checkpoint::verify(after, keys)?);
    let holds = before.origin == after.origin
        && merkle::is_consistent((before.size, before.root), (after.size, after.root), &path);
    require(holds, "merkle.consistency_invalid", "the later log does not extend the earlier one")?;
    Ok([before, after])
}

fn decode(proof: &[u8]) -> Result<Value, Failure> {
    cbor::decode(proof).map_err(|failure| failure.coded("record.decode"))
}

fn malformed(what: &str) -> Failure {
    Failure::new("record.decode", format!("it is not {what}"))
}

fn require_canonical(holds: bool) -> Result<(), Failure> {
    require(holds, "record.non_canonical", "the proof is not in deterministic form")
}
