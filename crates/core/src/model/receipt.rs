//! Signal receipts: an upstream issuer's signed verdict on one action.

use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_base::jws::Jws;
use keyturn_base::keys::PublicKey;
use keyturn_base::named_enum;
use keyturn_base::text::{excerpt, reveal};
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rules::{Directory, Issuer, SignalKind};

pub const TYPE: &str = "keyturn-signal+jwt";
/// The gate's own member of every action's population.
pub const SCANNER: &str = "scanner";
pub const MAX_BYTES: usize = 8192;
const REASON_CHARS: usize = 500;
/// How far ahead of the gate's clock an issuer's may be.
pub(super) const CLOCK_SKEW: Duration = Duration::from_secs(30);

named_enum! {
    pub enum SignalVerdict {
        Pass = "pass",
        Warn = "warn",
        Fail = "fail",
    }
}

/// What policy is told of a receipt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    pub verdict: SignalVerdict,
    #[serde(default)]
    pub score: u8,
}

named_enum! {
    #[derive(Default)]
    pub enum Origin {
        Pushed = "pushed",
        Fetched = "fetched",
        /// It was fetched, and the action has waited since. Nobody can say otherwise of one that release 0.1.0 stored.
        #[default]
        Earlier = "earlier",
    }
}

/// A receipt that has been verified.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub issuer: String,
    pub jws: String,
    pub signal: Signal,
    #[serde(default)]
    pub(crate) origin: Origin,
    pub(crate) key: PublicKey,
    pub(crate) kind: SignalKind,
    pub(crate) policy: Digest,
    pub(crate) issued_at: Time,
    pub(crate) expires_at: Time,
}

/// The issuer and nonce that a token claims, before anything of it is trusted.
pub fn claimed_nonce(token: &str) -> Option<(String, Digest)> {
    let claims = Jws::parse(token).filter(|_| token.len() <= MAX_BYTES)?.claims;
    Some((claims["iss"].as_str()?.to_owned(), Digest::of(claims["jti"].as_str().filter(|jti| !jti.is_empty())?)))
}

/// The issuer and signal that a token claims, for working ahead of its verification.
pub fn claimed_signal(token: &str) -> Option<(String, Signal)> {
    let claims = Jws::parse(token).filter(|_| token.len() <= MAX_BYTES)?.claims;
    Some((claims["iss"].as_str()?.to_owned(), signal(&claims).ok()?))
}

pub(super) fn signal(claims: &Value) -> Result<Signal, &'static str> {
    let verdict = claims["verdict"].as_str().and_then(SignalVerdict::named);
    let score = claims["score"].as_u64().filter(|score| *score <= 100);
    Ok(Signal {
        verdict: verdict.ok_or("its `verdict` must be \"pass\", \"warn\" or \"fail\"")?,
        score: score.ok_or("its `score` must be a whole number from 0 to 100")? as u8,
    })
}

impl Receipt {
    /// Why it would no longer do for an arming.
    pub fn flaw(&self, tool: &str, directory: &Directory, now: Time) -> Option<&'static str> {
        let is_its_issuer =
            |issuer: &&Issuer| (issuer.key, issuer.kind) == (self.key, self.kind) && issuer.covers(tool);
        match directory.issuers.get(&self.issuer).filter(is_its_issuer) {
            None => Some("its issuer has changed"),
            Some(_) if self.policy != directory.policy => Some("it names an earlier policy"),
            Some(_) if self.issued_at > now + CLOCK_SKEW => Some("its `iat` lies in the future"),
            Some(_) if self.expires_at <= now => Some("its `exp` has passed"),
            Some(issuer) if self.issued_at + issuer.max_age < now => {
                Some("its `iat` is older than the issuer's max_age")
            }
            Some(issuer) if issuer.is_fetched && self.origin == Origin::Earlier => {
                Some("the action has waited since it was fetched")
            }
            Some(_) => None,
        }
    }

    /// Its issuer's own words, on one line.
    pub fn reason(&self) -> Option<String> {
        let words = Jws::parse(&self.jws)?.claims["reason"].as_str()?.split_whitespace().collect::<Vec<_>>().join(" ");
        (!words.is_empty()).then(|| reveal(&excerpt(&words, REASON_CHARS)))
    }

    pub fn denies_authorization(&self) -> bool {
        (self.kind, self.signal.verdict) == (SignalKind::Authorization, SignalVerdict::Fail)
    }
}

/// Up to the year 9999, which is as far as RFC 3339 can write.
pub(super) fn time(seconds: &Value) -> Option<Time> {
    seconds.as_f64().filter(|seconds| (0.0..253e9).contains(seconds)).map(|seconds| Time((seconds * 1000.0) as i64))
}
