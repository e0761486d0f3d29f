//! W3C Trace Context. An action's ids are derived, so its trace goes on across pauses, restarts and nodes.

use std::fmt;

use hex::FromHex;
use keyturn_base::digest::Digest;
use keyturn_core::model::Action;

const MAX_BYTES: usize = 128;
/// What the standard asks to be passed on at least.
const MAX_STATE_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TraceParent {
    pub trace: [u8; 16],
    pub span: [u8; 8],
    pub is_sampled: bool,
}

impl TraceParent {
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain =
            text.len() <= MAX_BYTES && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'-'));
        let mut fields = text.split('-');
        let [version] = FromHex::from_hex(fields.next()?).ok()?;
        let (trace, span) = (FromHex::from_hex(fields.next()?).ok()?, FromHex::from_hex(fields.next()?).ok()?);
        let [flags] = FromHex::from_hex(fields.next()?).ok()?;
        let is_valid = is_plain
            && version != 0xff
            && (version > 0 || fields.next().is_none())
            && trace != [0; 16]
            && span != [0; 8];
        is_valid.then_some(Self { trace, span, is_sampled: flags & 1 == 1 })
    }

    pub fn of_agent(action: &Action) -> Option<Self> {
        Self::parse(action.traceparent.as_deref()?)
    }

    /// With no trace of the agent's to continue, the trace's id is the action's.
    pub fn of_submission(action: &Action) -> Self {
        let span = Digest::of(&action.id).0.first_chunk().copied().unwrap_or_default();
        let own = || Self { trace: FromHex::from_hex(&action.id).unwrap_or_default(), span, is_sampled: true };
        Self::of_agent(action).map_or_else(own, |agents| Self { span, ..agents })
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{}-{}-{:02x}", hex::encode(self.trace), hex::encode(self.span), u8::from(self.is_sampled))
    }
}

/// As much of a `tracestate` as fits, in whole entries.
pub(crate) fn trace_state(text: &str) -> Option<String> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte) || byte == b'\t');
    let text = Some(text).filter(|_| is_plain)?;
    let kept = if text.len() <= MAX_STATE_BYTES { text } else { text[..=MAX_STATE_BYTES].rsplit_once(',')?.0 };
    Some(kept.trim().to_owned()).filter(|kept| !kept.is_empty())
}

#[cfg(test)]
mod tests {
    use super::TraceParent;

    #[test]
    fn only_a_valid_traceparent_is_continued() {
        let valid = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
        assert_eq!(TraceParent::parse(valid).unwrap().to_string(), valid);
        assert_eq!(TraceParent::parse(&format!("01{}-later", &valid[2..])), TraceParent::parse(valid));
        for invalid in [
            valid.to_uppercase(),
            format!("{valid}-more"),
            format!("ff{}", &valid[2..]),
            valid.replace("00f067aa0ba902b7", &"0".repeat(16)),
            valid[..52].to_owned(),
        ] {
            assert_eq!(TraceParent::parse(&invalid), None, "{invalid}");
        }
    }
}
