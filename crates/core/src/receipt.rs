//! Signal receipts: an upstream issuer's signed verdict on one action.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::Action;
use crate::digest::Digest;
use crate::directory::Directory;
use crate::jws::Jws;
use crate::keys::PublicKey;
use crate::text::{excerpt, wildcard_matches};
use crate::time::Time;

pub const TYPE: &str = "keyturn-signal+jwt";
/// The gate's own member of every action's population.
pub const SCANNER: &str = "scanner";
pub const MAX_BYTES: usize = 8192;
/// How far ahead of the gate's clock an issuer's may be.
const CLOCK_SKEW: Duration = Duration::from_secs(30);

named_enum! {
    pub enum SignalKind {
        Anomaly = "anomaly",
        Authorization = "authorization",
        GoalIntegrity = "goal_integrity",
        TrustState = "trust_state",
    }
}

named_enum! {
    pub enum SignalVerdict {
        Pass = "pass",
        Warn = "warn",
        Fail = "fail",
    }
}

#[derive(Clone, Debug)]
pub struct Issuer {
    pub kind: SignalKind,
    pub key: PublicKey,
    pub tools: Vec<String>,
    pub max_age: Duration,
    /// The gate asks for its receipts. Otherwise the agent pushes them.
    pub is_fetched: bool,
}

impl Issuer {
    pub fn covers(&self, tool: &str) -> bool {
        self.tools.iter().any(|pattern| wildcard_matches(pattern, tool))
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

/// A receipt that has been verified.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub issuer: String,
    pub jws: String,
    pub signal: Signal,
    key: PublicKey,
    kind: SignalKind,
    policy: Digest,
    issued_at: Time,
    expires_at: Time,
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

fn signal(claims: &Value) -> Result<Signal, &'static str> {
    let verdict = claims["verdict"].as_str().and_then(SignalVerdict::named);
    let score = claims["score"].as_u64().filter(|score| *score <= 100);
    Ok(Signal {
        verdict: verdict.ok_or("its `verdict` must be \"pass\", \"warn\" or \"fail\"")?,
        score: score.ok_or("its `score` must be a whole number from 0 to 100")? as u8,
    })
}

impl Receipt {
    /// Checks all but the nonce, which is in the books. The error completes "The receipt is refused: …".
    pub fn verify(token: &str, action: &Action, directory: &Directory, now: Time) -> Result<Self, String> {
        let jws =
            Jws::parse(token).filter(|_| token.len() <= MAX_BYTES).ok_or("it is not a compact JWS of at most 8 KiB")?;
        let claims = &jws.claims;
        let name = claims["iss"].as_str().unwrap_or_default();
        let unasked =
            || format!("its issuer {:?} is not one that the tool {} asks for", excerpt(name, 64), action.tool);
        let issuer = directory.issuers.get(name).filter(|issuer| issuer.covers(&action.tool)).ok_or_else(unasked)?;
        if !jws.is_signed_by(&issuer.key) {
            return Err(format!("it is not signed with EdDSA by the key of {name}"));
        }
        if jws.header["typ"] != TYPE {
            return Err(format!("its `typ` must be {TYPE}"));
        }
        let audience = claims["aud"].as_array().filter(|list| list.len() == 1).map_or(&claims["aud"], |list| &list[0]);
        let bindings = [
            ("aud", audience, directory.deployment.clone()),
            ("tenant", &claims["tenant"], action.tenant.clone()),
            ("sub", &claims["sub"], action.digest.to_string()),
            ("kind", &claims["kind"], issuer.kind.to_string()),
            ("policy", &claims["policy"], directory.policy.to_string()),
        ];
        if let Some((claim, _, expected)) = bindings.iter().find(|(_, given, expected)| *given != expected) {
            return Err(format!("its `{claim}` must be {expected}"));
        }
        if claims.get("nbf").is_some_and(|start| time(start).is_none_or(|start| start > now + CLOCK_SKEW)) {
            return Err("its `nbf` has not come yet".to_owned());
        }
        let receipt = Self {
            issuer: name.to_owned(),
            jws: token.to_owned(),
            signal: signal(claims)?,
            key: issuer.key,
            kind: issuer.kind,
            policy: directory.policy,
            issued_at: time(&claims["iat"]).ok_or("its `iat` must be a time in Unix seconds")?,
            expires_at: time(&claims["exp"]).ok_or("its `exp` must be a time in Unix seconds")?,
        };
        receipt.flaw(&action.tool, directory, now).map_or(Ok(receipt), |flaw| Err(flaw.to_owned()))
    }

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
            Some(_) => None,
        }
    }

    pub fn denies_authorization(&self) -> bool {
        (self.kind, self.signal.verdict) == (SignalKind::Authorization, SignalVerdict::Fail)
    }
}

/// Up to the year 9999, which is as far as RFC 3339 can write.
fn time(seconds: &Value) -> Option<Time> {
    seconds.as_f64().filter(|seconds| (0.0..253e9).contains(seconds)).map(|seconds| Time((seconds * 1000.0) as i64))
}
