//! An action's record and its state. They share most of their hashes, so they are packed as one.

use std::io;

use bytes::{Buf, Bytes};
use keyturn_base::digest::Digest;
use keyturn_base::jws::Jws;
use keyturn_base::time::Time;
use keyturn_core::model::Erasure;
use serde::{Deserialize, Serialize};

use super::frame::{Packing, pack, unpack};

/// Unpacked, each part follows its length as four bytes, most significant first.
#[derive(Default)]
pub struct Body {
    pub record: Bytes,
    pub state: Bytes,
    /// The gate's signed erasure, and what is left of the document.
    pub erased: Option<(String, Bytes)>,
}

/// All of an erasure that does not follow from the rest. It must take less room than the erasure frees.
#[derive(Default, Serialize, Deserialize)]
struct Signed {
    at: Time,
    kid: String,
    signature: String,
}

impl Body {
    /// An erasure that cannot be read comes back as one that does not verify.
    pub fn pack(&self, packing: Packing) -> io::Result<Bytes> {
        let signed = self
            .erased
            .as_ref()
            .map(|(token, _)| serde_json::to_vec(&Signed::of(token).unwrap_or_default()))
            .transpose()?;
        let erased = signed.iter().zip(&self.erased).flat_map(|(signed, (_, document))| [&signed[..], document]);
        let mut plain = Vec::with_capacity(self.record.len() + self.state.len() + 8);
        for part in [&self.record[..], &self.state].into_iter().chain(erased) {
            plain.extend(u32::try_from(part.len()).map_err(io::Error::other)?.to_be_bytes());
            plain.extend_from_slice(part);
        }
        pack(&plain, packing)
    }

    pub fn unpack(action: &str, packed: &[u8]) -> Self {
        let mut plain = unpack(packed);
        let mut next = || {
            let length = plain.try_get_u32().ok()? as usize;
            (length <= plain.len()).then(|| plain.split_to(length))
        };
        let (record, state) = (next().unwrap_or_default(), next().unwrap_or_default());
        let erased = next().zip(next()).map(|(signed, document)| {
            let Signed { at, kid, signature } = serde_json::from_slice(&signed).unwrap_or_default();
            let (state_sha256, document_sha256) = (Digest::of(&state), Digest::of(&document));
            (Erasure { action: action.to_owned(), at, state_sha256, document_sha256 }.token(&kid, &signature), document)
        });
        Self { record, state, erased }
    }
}

impl Signed {
    fn of(token: &str) -> Option<Self> {
        let jws = Jws::parse(token)?;
        let (kid, signature) = (jws.header["kid"].as_str()?.to_owned(), token.rsplit('.').next()?.to_owned());
        Some(Self { at: Erasure::deserialize(jws.claims).ok()?.at, kid, signature })
    }
}
