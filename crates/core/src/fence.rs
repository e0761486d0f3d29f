//! The permission for one attempt.

use serde_json::json;

use crate::digest::Digest;
use crate::jws;
use crate::keys::PrivateKey;
use crate::time::Time;

pub const TYPE: &str = "keyturn-fence+jwt";

/// Only the state machine's arming makes one, and calling the tool uses it up: it cannot be copied.
#[derive(Debug, PartialEq)]
pub struct Fence {
    pub(crate) deployment: String,
    pub(crate) tool: String,
    pub(crate) action_id: String,
    pub(crate) action: Digest,
    pub(crate) decision: Digest,
    pub(crate) attempt: u32,
    pub(crate) armed_at: Time,
    pub(crate) expires_at: Time,
}

impl Fence {
    pub fn action(&self) -> Digest {
        self.action
    }

    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    pub fn expires_at(&self) -> Time {
        self.expires_at
    }

    pub(crate) fn jti(&self) -> String {
        format!("{}.{}", self.action_id, self.attempt)
    }

    /// The token that goes with exactly this request.
    pub fn sign(self, key: &PrivateKey, method: &str, url: &str, body: &[u8]) -> String {
        let claims = json!({
            "iss": self.deployment,
            "aud": self.tool,
            "sub": self.action,
            "decision": self.decision,
            "jti": self.jti(),
            "iat": self.armed_at.seconds(),
            "exp": self.armed_at.seconds() + Time(self.expires_at.0 - self.armed_at.0).seconds_rounded_up(),
            "htm": method,
            "htu": url,
            "body_sha256": Digest::of(body),
        });
        jws::sign(key, TYPE, &claims)
    }
}
