use ciborium::Value as Cbor;
use keyturn_base::digest::Digest;
use keyturn_base::keys::{Keyring, PrivateKey};
use keyturn_base::time::Time;
use keyturn_core::events::Kind;
use keyturn_record::bundle::{self, Entry, Extent, Manifest};
use keyturn_record::ledger::{Tip, origin};
use keyturn_record::merkle::Frontier;
use keyturn_record::{Checkpoint, Draft, decode_stream, proofs};
use serde_json::Value;

/// As a file, the input verifies as nothing. Read as events, a line each, and signed by a trusted key, it reaches the
/// checks behind the signature; and what then verifies no longer does with a bit flipped or its end cut off.
pub fn check(input: &[u8]) -> Option<()> {
    let key = PrivateKey::from_seed([7; 32]);
    let keys = Keyring::of(key.public());
    let is_record = |bytes: &[u8]| keyturn_record::verify(bytes, &keys).is_ok();
    let is_bundle = |bytes: &[u8]| bundle::verify(bytes, &keys, &[], |_| {}).is_ok();
    assert!(!is_record(input) && !is_bundle(input) && Checkpoint::verify(input, &keys).is_err());
    assert!(proofs::verify_event_proof(input, &keys).is_err() && proofs::verify_consistency(input, &keys).is_err());
    let _ = decode_stream(&[input]);

    let mut tip = Tip::new(origin("d", "t"), Frontier::default(), None);
    let lines = str::from_utf8(input).ok()?.lines().map(|line| {
        let (kind, payload) = line.split_once(' ')?;
        let payload = serde_json::from_str(payload).ok().filter(Value::is_object)?;
        Some(tip.append(Draft { kind: Kind::named(kind)?, by: None, payload }, Time(0)).event)
    });
    let events: Vec<_> = lines.collect::<Option<_>>()?;
    let checkpoint = tip.head().sign(&key);

    let place = usize::from_le_bytes(*Digest::of(input).0.first_chunk()?);
    is_brittle(&as_bundle(&events, &checkpoint, &key), place, is_bundle);
    is_brittle(&as_record(&events, &checkpoint)?, place, is_record)
}

/// `None` if it does not verify to begin with.
fn is_brittle(file: &[u8], place: usize, verifies: impl Fn(&[u8]) -> bool) -> Option<()> {
    verifies(file).then_some(())?;
    let (at, mut flipped) = (place / 8 % file.len(), file.to_vec());
    flipped[at] ^= 1 << (place % 8);
    assert!(!verifies(&flipped) && !verifies(&file[..at]) && !verifies(&[file, &[0x40]].concat()), "at byte {at}");
    Some(())
}

fn as_record(events: &[Vec<u8>], checkpoint: &[u8]) -> Option<Vec<u8>> {
    let events = Cbor::Array(events.iter().map(|event| event[..].into()).collect());
    let mut record = Vec::new();
    ciborium::into_writer(
        &Cbor::Map(vec![("events".into(), events), ("checkpoint".into(), checkpoint.into())]),
        &mut record,
    )
    .ok()?;
    Some(record)
}

fn as_bundle(events: &[Vec<u8>], checkpoint: &[u8], key: &PrivateKey) -> Vec<u8> {
    let ledgers = vec![Extent { tenant: "t".to_owned(), after: 0, last: events.len() as u64, open: 0 }];
    let manifest = Manifest {
        deployment: "d".to_owned(),
        created_at: Time(0),
        since: None,
        until: None,
        policies: Vec::new(),
        ledgers,
    };
    let entries = events.iter().flat_map(|event| Entry { event, ..Entry::default() }.frame());
    manifest.frame(key).into_iter().chain(bundle::head_frame(checkpoint, &[])).chain(entries).collect()
}

#[test]
fn holds_for_mixtures() {
    const EVENT: &[&str] = &[
        "",
        "",
        "dispatch.start {\"call\":1}\n",
        "dispatch.end {\"call\":1}\n",
        "dispatch.rejected {\"call\":1}\n",
        "check.recorded {\"check\":1,\"passed\":true}\n",
        "outcome.recorded {\"result\":\"success\",\"check\":1}\n",
        "brake.set {\"a\":[[{}],null,-1]}\n",
        "record.sealed {\"action\":7}\n",
        "vote.cast {}\n",
    ];
    crate::check_mixtures(check, &[EVENT; 4], 1500);
}
