//! The signed formats, against examples that other implementations worked out.

use keyturn_base::canonical;
use keyturn_base::keys::{Keyring, PrivateKey, PublicKey};
use keyturn_core::model::{Document, Statement};

use crate::support::*;

fn vectors() -> Value {
    serde_json::from_str(include_str!("../data/vectors.json")).unwrap()
}

fn canonical_form(text: &[u8]) -> Option<String> {
    canonical::parse(text).ok().map(|value| canonical::to_string(&value))
}

#[test]
fn numbers_match_the_vectors() {
    let numbers = &vectors()["numbers"];
    for (literal, expected) in numbers["canonical"].as_object().unwrap() {
        assert_eq!(canonical_form(literal.as_bytes()).as_deref(), expected.as_str());
    }
    for literal in numbers["refused"].as_array().unwrap() {
        assert_eq!(canonical_form(literal.as_str().unwrap().as_bytes()), None, "{literal}");
    }
}

#[test]
fn the_document_and_the_vote_match_the_vectors() {
    let Value::Object(vectors) = vectors() else { panic!() };
    let (action, vote) = (&vectors["action"], &vectors["vote"]);
    let document = Document::new((*Document::from_bytes(action["document"].to_string().into()).unwrap()).clone());
    assert_eq!(document.bytes(), action["canonical"].as_str().unwrap());
    assert_eq!(json!(document.digest()), action["digest"]);

    let key = PrivateKey::from_seed(hex::FromHex::from_hex(vectors["test_key"]["seed_hex"].as_str().unwrap()).unwrap());
    let signed = serde_json::from_value::<Statement>(vote["statement"].clone()).unwrap().sign(&key);
    assert_eq!(signed.statement.canonical(), vote["canonical"]);
    assert_eq!(
        (&json!(signed)["key"], &json!(signed)["signature"]),
        (&vectors["test_key"]["public"], &vote["signature"])
    );
}

#[test]
#[ignore = "reads ../shared/data"]
fn canonical_json_matches_rfc_8785() {
    for name in ["arrays", "french", "structures", "unicode", "values", "weird"] {
        let read = |folder| std::fs::read_to_string(shared_data(&format!("jcs/{folder}/{name}.json"))).unwrap();
        assert_eq!(canonical_form(read("input").as_bytes()), Some(read("output")), "{name}");
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn provetrails_record_vectors_get_their_exact_codes() {
    let read = |name: &str| std::fs::read(shared_data("provetrail/crypto").join(name)).unwrap();
    let manifest: Value = serde_json::from_slice(&read("manifest.json")).unwrap();
    let (mut keys, key) = (Keyring::default(), &manifest["keyring"][0]);
    keys.insert(
        key["key_id"].as_str().map(String::from),
        PublicKey(hex::FromHex::from_hex(key["public_key_hex"].as_str().unwrap()).unwrap()),
    );
    let is_record = |vector: &&Value| ["run", "governance", "ground_truth"].contains(&vector["kind"].as_str().unwrap());
    let records: Vec<_> = manifest["vectors"].as_array().unwrap().iter().filter(is_record).collect();
    assert_eq!(records.len(), 21);
    for vector in records {
        let failure = keyturn_record::verify(&read(vector["artifact"].as_str().unwrap()), &keys).err();
        assert_eq!(failure.map(|failure| failure.code), vector["failure_code"].as_str(), "{}", vector["id"]);
    }
}
