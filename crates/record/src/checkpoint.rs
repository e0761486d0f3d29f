//! The signed head of a stream: a tagged COSE_Sign1.

use ciborium::Value;
use keyturn_base::digest::Digest;
use keyturn_base::keys::{Keyring, Signature, Signer};
use keyturn_base::text::excerpt;

use crate::cbor;
use crate::failure::{Failure, require};

const SIGN1_TAG: u64 = 18;
const ALGORITHM: i64 = 1;
const CONTENT_TYPE: i64 = 3;
const KEY_ID: i64 = 4;
const ED25519: i64 = -19;
const CHECKPOINT_TYPE: &str = "application/vnd.provetrail.checkpoint+cbor";

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Checkpoint {
    pub root: Digest,
    pub size: u64,
    pub origin: String,
}

impl Checkpoint {
    pub fn sign(&self, key: &dyn Signer) -> Vec<u8> {
        let (protected, payload) = (protected_header(key.kid().as_bytes()), self.payload());
        let signature = key.sign(&to_be_signed(&protected, &payload));
        sign1(&protected, &payload, &signature.0)
    }

    /// The checkpoint, and the id of the key that signed it.
    pub fn verify(bytes: &[u8], keys: &Keyring) -> Result<(Self, String), Failure> {
        let invalid = |detail: &str| Failure::new("sign.signature_invalid", detail);
        let message = cbor::decode(bytes).map_err(|failure| failure.coded("sign.signature_invalid"))?;
        let parts = message.as_tag().and_then(|(_, inner)| inner.as_array()).map(Vec::as_slice);
        let Some([Value::Bytes(protected), _, Value::Bytes(payload), Value::Bytes(signature)]) = parts else {
            return Err(invalid("the checkpoint is not a tagged COSE_Sign1"));
        };
        let header = cbor::decode(protected).map_err(|failure| failure.coded("sign.signature_invalid"))?;
        let claim = |label: i64| header.as_map()?.iter().find(|(key, _)| *key == label.into()).map(|(_, value)| value);

        let is_checkpoint = claim(CONTENT_TYPE).and_then(Value::as_text) == Some(CHECKPOINT_TYPE);
        require(is_checkpoint, "sign.bad_content_type", "what is signed is not marked as a checkpoint")?;
        let kid_bytes = claim(KEY_ID).and_then(Value::as_bytes).map_or(&[][..], Vec::as_slice);
        let kid = String::from_utf8_lossy(kid_bytes).into_owned();
        let unknown =
            || Failure::new("sign.unknown_key", format!("no key was given for the id {:?}", excerpt(&kid, 80)));
        let key = keys.get(&kid).ok_or_else(unknown)?;
        if *protected != protected_header(kid_bytes) || bytes != sign1(protected, payload, signature) {
            return Err(invalid("the checkpoint's headers are not those of the profile, with Ed25519 (-19)"));
        }
        let signature = signature.as_slice().try_into().map(Signature);
        if !signature.is_ok_and(|signature| key.verifies(&to_be_signed(protected, payload), &signature)) {
            return Err(invalid("the signature does not verify"));
        }
        let checkpoint = Self::read(payload).filter(|checkpoint| checkpoint.payload() == *payload);
        let malformed = || Failure::new("sign.checkpoint_decode", "what is signed is not a canonical checkpoint");
        Ok((checkpoint.ok_or_else(malformed)?, kid))
    }

    fn payload(&self) -> Vec<u8> {
        let root = self.root.0.as_slice().into();
        cbor::encode(&cbor::map([("root", root), ("size", self.size.into()), ("origin", self.origin.as_str().into())]))
    }

    fn read(payload: &[u8]) -> Option<Self> {
        let map = cbor::decode(payload).ok()?;
        Some(Self {
            root: Digest(cbor::field(&map, "root")?.as_bytes()?.as_slice().try_into().ok()?),
            size: cbor::integer(cbor::field(&map, "size")?)?,
            origin: cbor::field(&map, "origin")?.as_text()?.to_owned(),
        })
    }
}

fn protected_header(kid: &[u8]) -> Vec<u8> {
    cbor::encode(&Value::Map(vec![
        (ALGORITHM.into(), ED25519.into()),
        (CONTENT_TYPE.into(), CHECKPOINT_TYPE.into()),
        (KEY_ID.into(), kid.into()),
    ]))
}

fn to_be_signed(protected: &[u8], payload: &[u8]) -> Vec<u8> {
    cbor::encode(&Value::Array(vec!["Signature1".into(), protected.into(), Value::Bytes(Vec::new()), payload.into()]))
}

fn sign1(protected: &[u8], payload: &[u8], signature: &[u8]) -> Vec<u8> {
    let parts = vec![protected.into(), Value::Map(Vec::new()), payload.into(), signature.into()];
    cbor::encode(&Value::Tag(SIGN1_TAG, Box::new(Value::Array(parts))))
}
