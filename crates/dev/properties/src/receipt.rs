use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_base::keys::{PrivateKey, base64url};
use keyturn_base::time::Time;
use keyturn_base::{canonical, jws};
use keyturn_core::model::{Action, Document, Receipt, TYPE, claimed_nonce, claimed_signal};
use keyturn_core::rules::{Directory, Issuer, SignalKind};
use serde_json::{Value, json};

const NOW: i64 = 1_800_000_000;
const DOCUMENT: &str =
    r#"{"type":"keyturn.action.v1","deployment":"d","tenant":"t","agent":"a","task":"x","key":"k","tool":"pay"}"#;

/// The input is tried as a token, and as JSON whose claims replace those of a good receipt that the issuer then signs.
pub fn check(input: &[u8]) -> Option<()> {
    let key = PrivateKey::from_seed([7; 32]);
    let (action, directory) = (Action::proposed(&Document::from_bytes(DOCUMENT.into())?, Vec::new()), directory(&key));
    let verify = |token: &str| {
        let _ = (claimed_nonce(token), claimed_signal(token));
        Receipt::verify(token, &action, &directory, Time(NOW * 1000)).ok()
    };
    assert_eq!(verify(&String::from_utf8_lossy(input)), None, "nobody signed it");

    let good = json!({
        "iss": "watch", "aud": "d", "tenant": "t", "kind": "anomaly", "sub": action.digest, "policy": directory.policy,
        "iat": NOW, "exp": NOW + 60, "jti": "1", "verdict": "pass", "score": 0,
    });
    let mut claims = good.clone();
    claims.as_object_mut()?.extend(canonical::parse(input).ok()?.as_object()?.clone());
    let token = jws::sign(&key, TYPE, &claims);
    let receipt = verify(&token)?;
    for bound in ["iss", "tenant", "kind", "sub", "policy"] {
        assert_eq!(claims[bound], good[bound]);
    }
    assert!(claims["aud"] == "d" || claims["aud"] == json!(["d"]));
    let seconds = |claim: &Value| claim.as_f64().map(|time| time - NOW as f64);
    assert!(
        seconds(&claims["exp"]) > Some(0.0) && seconds(&claims["iat"]).is_some_and(|age| (-301.0..31.0).contains(&age))
    );
    assert!(claims["verdict"] == receipt.signal.verdict.as_str() && claims["score"] == receipt.signal.score);
    assert_eq!(claimed_signal(&token), Some(("watch".to_owned(), receipt.signal)));

    let mut parts: Vec<_> = token.split('.').map(str::to_owned).collect();
    parts[1] = base64url(format!("{claims} "));
    assert_eq!(verify(&parts.join(".")), None, "its payload was changed");
    Some(())
}

fn directory(key: &PrivateKey) -> Directory {
    let max_age = Duration::from_secs(300);
    let issuer =
        Issuer { kind: SignalKind::Anomaly, key: key.public(), tools: vec!["pay".into()], max_age, is_fetched: false };
    Directory {
        knowledge: Default::default(),
        deployment: "d".into(),
        policy: Digest::of("policy"),
        rules: Digest::of("rules"),
        max_wait: max_age,
        issuers: [("watch".into(), issuer)].into(),
        agents: [].into(),
        people: Default::default(),
        approvals: [].into(),
        tools: [].into(),
        routes: [].into(),
        budgets: [].into(),
    }
}

#[test]
fn holds_for_mixtures() {
    const CLAIM: &[&str] =
        &["iss", "aud", "tenant", "kind", "sub", "policy", "iat", "exp", "nbf", "verdict", "score", "x"];
    const VALUE: &[&str] = &[
        "null",
        "true",
        "\"\"",
        "\"d\"",
        "[\"d\"]",
        "[\"d\", \"e\"]",
        "\"fail\"",
        "100",
        "101",
        "-1",
        "1.5",
        "256",
        "1e300",
        "1800000000",
        "1800000031",
        "1799999699",
        "1800000000.5",
        "\"1800000060\"",
    ];
    crate::check_mixtures(check, &[&["{\""], CLAIM, &["\":"], VALUE, &["}"]], 1500);
}
