//! A bundle that was changed after its export, even by someone with the gate's key.

use std::ops::Range;

use keyturn_base::jws::{self, Jws};
use keyturn_identity::key_file;
use keyturn_record::bundle::frame;

use super::ledger::with_history;
use crate::support::*;

/// Exports a bundle, and gives the contents of its CBOR byte strings.
async fn export(gate: &Gate, flags: &[&str]) -> Vec<Vec<u8>> {
    gate.run(&[&["export", "--out", "sound"], flags].concat()).await.ok();
    let bytes = std::fs::read(gate.path("sound")).unwrap();
    let (mut parts, mut unread) = (Vec::new(), &bytes[..]);
    while let [header, rest @ ..] = unread {
        let (length, rest) = rest.split_at(1_usize << (header - 0x58));
        let (part, rest) = rest.split_at(length.iter().fold(0, |sum: usize, byte| sum * 256 + usize::from(*byte)));
        parts.push(part.to_vec());
        unread = rest;
    }
    parts
}

/// Changes one field of the manifest, and signs it anew.
fn with_manifest(gate: &Gate, mut parts: Vec<Vec<u8>>, field: &str, value: Value) -> Vec<Vec<u8>> {
    let mut claims = Jws::parse(std::str::from_utf8(&parts[0]).unwrap()).unwrap().claims;
    claims[field] = value;
    let key = key_file::read(&gate.path("gate.pem")).unwrap();
    parts[0] = jws::sign(&key, "keyturn-bundle+jwt", &claims).into_bytes();
    parts
}

async fn verify(gate: &Gate, parts: &[Vec<u8>]) -> Value {
    std::fs::write(gate.path("changed"), parts.iter().flat_map(|part| frame(part)).collect::<Vec<_>>()).unwrap();
    gate.verify("bundle", &["changed"]).await
}

#[track_caller]
fn assert_fails(verdict: &Value, code: &str, detail: &str) {
    assert_eq!((verdict["code"].as_str(), verdict["detail"].as_str()), (Some(code), Some(detail)), "{verdict}");
}

#[tokio::test]
async fn a_part_that_is_changed_added_or_left_out_is_named() {
    let (gate, [allowed, ..]) = with_history().await;
    let parts = export(&gate, &[]).await;
    let [_manifest, _policy, head, rules, record, _, _, _other_head, other_rules] = &parts[..] else {
        panic!("it has {} parts", parts.len())
    };
    assert_eq!(verify(&gate, &parts).await["records"], 3);
    let put = |place: Range<usize>, new: &[Vec<u8>]| [&parts[..place.start], new, &parts[place.end..]].concat();
    let edited = |entry: &[u8]| {
        let mut edited = entry.to_vec();
        edited[entry.windows(13).position(|bytes| bytes == b"rules.changed").unwrap()] = b'm';
        edited
    };
    let (changed, added, malformed) = ("keyturn.ledger_changed", "keyturn.record_added", "keyturn.bundle_decode");
    let (head, record) = (std::slice::from_ref(head), std::slice::from_ref(record));
    for (bundle, code, detail) in [
        (put(3..4, &[edited(rules)]), changed, "the ledger of default: entry 2, action ID, does not follow entry 1"),
        (
            put(8..9, &[edited(other_rules)]),
            changed,
            "the ledger of elsewhere: its events are not those that were signed",
        ),
        (put(7..8, head), changed, "the ledger of elsewhere: its head does not fit the manifest"),
        (put(5..5, record), added, "the ledger of default: action ID is not listed as entry 3"),
        (put(9..9, record), added, "something follows the last ledger: action ID"),
        (put(0..1, &[]), malformed, "it does not start with a bundle's manifest"),
        (put(2..3, &[]), malformed, "the ledger of default: its head is not there"),
        (put(3..3, head), malformed, "the ledger of default: entry 1: a part is not an entry of the ledger"),
        (put(7..9, &[]), malformed, "the ledger of elsewhere: it is cut short"),
    ] {
        assert_fails(&verify(&gate, &bundle).await, code, &detail.replace("ID", id(&allowed)));
    }
}

#[tokio::test]
async fn a_manifest_that_is_signed_anew_can_claim_neither_a_longer_period_nor_a_shorter_one() {
    let (gate, [allowed, ..]) = with_history().await;
    // So that the ledger ends, as it starts, with an entry that needs no record.
    gate.run(&["token", "create", "ana"]).await.ok();
    for (field, date, detail) in [
        ("since", "2999-01-01", "the ledger of default: it starts after the period does"),
        ("until", "2001-01-01", "the ledger of default: it ends before the period does"),
    ] {
        let longer = with_manifest(&gate, export(&gate, &[&format!("--{field}"), date]).await, field, Value::Null);
        assert_fails(&verify(&gate, &longer).await, "keyturn.period_uncovered", detail);
    }
    let shorter = with_manifest(&gate, export(&gate, &[]).await, "since", json!("2999-01-01T00:00:00.000Z"));
    let detail = format!("the ledger of default: entry 2: the ledger does not list action {} here", id(&allowed));
    assert_fails(&verify(&gate, &shorter).await, "keyturn.record_added", &detail);
}
