//! What a tool said.

use bytes::Bytes;
use keyturn_base::digest::Digest;
use keyturn_base::loose_json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const ANY_BYTES: &str = "application/octet-stream";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// `None` where the tool gave none.
    pub status: Option<u16>,
    pub sha256: Digest,
    pub truncated: bool,
    /// Only for a body that the tool said is no text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// Where in the body a program's standard error begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errors_at: Option<usize>,
    /// Stored apart from the action, so that it can be erased.
    #[serde(skip)]
    pub body: Bytes,
    /// Its headers say that it is one page of several.
    #[serde(skip)]
    pub has_more_pages: bool,
    /// How many entries its headers say that the whole list has.
    #[serde(skip)]
    pub total: Option<u64>,
    /// It is compressed in a way that the gate cannot undo.
    #[serde(skip)]
    pub is_undecoded: bool,
    /// Its headers say that it is HTML.
    #[serde(skip)]
    pub is_a_web_page: bool,
}

pub enum Content<'a> {
    Text(&'a str),
    Binary { media_type: &'a str, bytes: &'a [u8] },
}

impl Reply {
    pub fn new(status: impl Into<Option<u16>>, body: Bytes, truncated: bool) -> Self {
        let (status, sha256) = (status.into(), Digest::of(&body));
        Self {
            status,
            sha256,
            truncated,
            media_type: None,
            errors_at: None,
            body,
            has_more_pages: false,
            total: None,
            is_undecoded: false,
            is_a_web_page: false,
        }
    }

    /// All but a program's standard error.
    pub fn output(&self) -> &[u8] {
        self.errors_at.and_then(|at| self.body.get(..at)).unwrap_or(&self.body)
    }

    pub fn errors(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.body.get(self.errors_at?..)?).into_owned())
    }

    pub fn content(&self) -> Content<'_> {
        let bytes = self.output();
        let text = match str::from_utf8(bytes) {
            Err(cut) if self.truncated && cut.error_len().is_none() => str::from_utf8(&bytes[..cut.valid_up_to()]),
            read => read,
        };
        match (&self.media_type, text) {
            (None, Ok(text)) => Content::Text(text),
            (media_type, _) => Content::Binary { media_type: media_type.as_deref().unwrap_or(ANY_BYTES), bytes },
        }
    }

    /// The body, for rules to judge.
    pub fn json(&self) -> Option<Value> {
        serde_json::from_str(&loose_json::mend(&String::from_utf8_lossy(self.output()))).ok()
    }
}
