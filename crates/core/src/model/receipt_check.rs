//! Whether a receipt is good for one action.

use keyturn_base::jws::Jws;
use keyturn_base::text::excerpt;
use keyturn_base::time::Time;

use super::action::Action;
use super::receipt::{CLOCK_SKEW, MAX_BYTES, Origin, Receipt, TYPE, signal, time};
use crate::rules::Directory;

impl Receipt {
    /// Checks all but the nonce, which is in the shared state. The error completes "The receipt is refused: …".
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
            origin: Origin::Pushed,
            key: issuer.key,
            kind: issuer.kind,
            policy: directory.policy,
            issued_at: time(&claims["iat"]).ok_or("its `iat` must be a time in Unix seconds")?,
            expires_at: time(&claims["exp"]).ok_or("its `exp` must be a time in Unix seconds")?,
        };
        receipt.flaw(&action.tool, directory, now).map_or(Ok(receipt), |flaw| Err(flaw.to_owned()))
    }
}
