//! Signed receipts, pushed and fetched.

use std::process::Stdio;
use std::sync::Arc;

use axum::Json;
use keyturn_base::keys::base64url;
use keyturn_base::{jws, random};
use keyturn_store::clock;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::{Mutex, mpsc};

use crate::support::*;

const TYPE: &str = "keyturn-signal+jwt";
const WEIGH: &str = r#"@id("unusual") @outcome("require_approval") @approval("legal")
    forbid (principal, action == Action::"refund", resource) when { context.signals.anomaly.score > 70 };"#;

/// An issuer is named for its kind.
fn issuer(kind: &str, more: &str) -> String {
    format!("[issuers.{kind}]\nkind = \"{kind}\"\nkey = \"KEY({kind})\"\ntools = [\"refund\"]\n{more}")
}

fn claims(kind: &str, digest: &Value, policy: &Value) -> Value {
    let now = clock::now().seconds();
    json!({
        "iss": kind, "kind": kind, "aud": "test", "tenant": "default", "sub": digest, "policy": policy,
        "iat": now, "exp": now + 600, "jti": random::secret(""), "verdict": "pass", "score": 0,
    })
}

fn claims_for(kind: &str, action: &Value) -> Value {
    claims(kind, &action["digest"], &action["signals"]["policy"])
}

fn with(mut claims: Value, name: &str, value: impl Into<Value>) -> Value {
    claims[name] = value.into();
    claims
}

fn sign(claims: &Value) -> String {
    jws::sign(&key_of(claims["iss"].as_str().unwrap()), TYPE, claims)
}

async fn push(gate: &Gate, action: &Value, receipts: impl serde::Serialize) -> Reply {
    gate.agent().post(&format!("/v1/actions/{}/receipts", id(action)), &json!({"receipts": receipts})).await
}

/// Prepares a refund, and submits it with the receipts that `receipts` makes of good anomaly claims.
async fn submit_with(gate: &Gate, receipts: impl FnOnce(Value) -> Value) -> Value {
    let (key, mut body) = (random::secret(""), json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}}));
    let request = gate.agent().request(reqwest::Method::POST, "/v1/actions/prepare").header("Idempotency-Key", &key);
    let prepared = Reply::to(request.json(&body)).await.with(200);
    assert_eq!(prepared["issuers"], json!(["anomaly"]));
    body["receipts"] = receipts(claims("anomaly", &prepared["digest"], &prepared["policy"]));
    let action = gate.agent().submit(&key, &body).await.with(201);
    assert_eq!(action["document"], prepared["document"]);
    action
}

#[tokio::test]
async fn an_action_waits_for_a_receipt_of_every_kind() {
    let kinds = ["anomaly", "authorization", "goal_integrity", "trust_state"];
    let gate = Gate::start_with(|it| it.add_to_config(&kinds.map(|kind| issuer(kind, "")).join("\n"))).await;
    let action = gate.agent().refund("A", 5).await;
    assert_is(&action, "awaiting_signals", "signal.missing");
    assert_eq!((&action["decision"], &action["signals"]["missing"]), (&Value::Null, &json!(kinds)));
    let warned =
        |kind| sign(&with(claims_for(kind, &action), "verdict", if kind == "authorization" { "warn" } else { "fail" }));
    assert_eq!(
        push(&gate, &action, [warned(kinds[0]), warned(kinds[1])]).await.with(200)["signals"]["missing"],
        json!(kinds[2..])
    );
    push(&gate, &action, [warned(kinds[2]), warned(kinds[0])]).await.assert_problem(422, "signal.invalid");

    push(&gate, &action, [""; 0]).await.assert_problem(400, "request.invalid");
    let gate = gate.restart().await;
    assert_is(&gate.by("olga").command(&action, "resume").await.with(200), "awaiting_signals", "signal.missing");
    push(&gate, &action, [warned(kinds[2]), warned(kinds[3])]).await.with(200);
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    push(&gate, &action, [warned(kinds[0])]).await.assert_problem(409, "signal.closed");
    let containment = &gate.agent().recorded(&action, "containment.recorded").await[0];
    let population = json!(["anomaly", "authorization", "goal_integrity", "scanner", "trust_state"]);
    assert_eq!(containment["signal_population_sha256"], json!(keyturn_base::digest::Digest::of_json(&population)));
    assert_eq!(containment["signal_receipt_sha256s"].as_array().unwrap().len(), 5);

    let denied = gate.agent().refund("B", 5).await;
    let denial = sign(&with(claims_for("authorization", &denied), "verdict", "fail"));
    assert_is(&push(&gate, &denied, [denial]).await.with(200), "blocked", "signal.failed");
}

#[tokio::test]
async fn each_flaw_in_a_receipt_is_refused_with_its_cause_and_recorded() {
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", ""))).await;
    let spent = submit_with(&gate, |claims| json!([sign(&with(claims, "jti", "used"))])).await;
    assert_is(&spent, "succeeded", "effect.done");
    let action = gate.agent().refund("A", 5).await;
    let (good, now) = (claims_for("anomaly", &action), clock::now().seconds());
    let altered = |name, value: Value| json!(sign(&with(good.clone(), name, value)));
    let unsigned =
        format!("{}.{}.", base64url(json!({"alg": "none", "typ": TYPE}).to_string()), base64url(good.to_string()));
    let flaws = [
        (altered("iss", json!("stranger")), "not one that the tool"),
        (json!(jws::sign(&key_of("stranger"), TYPE, &good)), "not signed"),
        (json!(jws::sign(&key_of("anomaly"), "JWT", &good)), "`typ`"),
        (altered("aud", json!("staging")), "`aud`"),
        (altered("tenant", json!("elsewhere")), "`tenant`"),
        (altered("sub", spent["digest"].clone()), "`sub`"),
        (altered("kind", json!("authorization")), "`kind`"),
        (altered("policy", spent["digest"].clone()), "`policy`"),
        (altered("exp", json!(now - 1)), "`exp`"),
        (altered("iat", json!(now - 301)), "max_age"),
        (altered("iat", json!(now + 500)), "future"),
        (altered("jti", json!("used")), "used before"),
        (altered("jti", Value::Null), "`jti`"),
        (altered("verdict", json!(true)), "`verdict`"),
        (altered("score", json!(101)), "`score`"),
        (json!(unsigned), "compact JWS"),
        (json!({"verdict": true}), "compact JWS"),
    ];
    for (receipt, cause) in &flaws {
        let refused = push(&gate, &action, [receipt]).await;
        refused.assert_problem(422, "signal.invalid");
        assert!(refused.text().contains(cause), "{cause}: {}", refused.text());
    }
    assert_is(&gate.agent().now(&action).await, "awaiting_signals", "signal.missing");
    assert_eq!(gate.agent().recorded(&action, "signal.refused").await.len(), flaws.len());
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn a_submissions_receipts_are_weighed_by_policy_and_a_bad_or_doubled_one_blocks() {
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", "")).add_rule(WEIGH)).await;
    let unusual = submit_with(&gate, |claims| json!([sign(&with(claims, "score", 71))])).await;
    assert_eq!((&unusual["state"], &unusual["decision"]["rules"]), (&json!("awaiting_approval"), &json!(["unusual"])));
    let doubled = |claims: Value| json!([sign(&claims), sign(&with(claims.clone(), "jti", "second"))]);
    assert_is(&submit_with(&gate, doubled).await, "blocked", "signal.invalid");
    assert_is(&submit_with(&gate, |_| json!([true])).await, "blocked", "signal.invalid");
    let unasked = json!({"tool": "lookup", "arguments": {"order": "A"}, "receipts": [sign(&claims("anomaly", &Value::Null, &Value::Null))]});
    assert_is(&gate.agent().propose(&unasked).await, "blocked", "signal.invalid");
    assert_eq!(gate.agent().list("").await.len(), 4, "prepare stores nothing");
}

#[tokio::test]
async fn a_receipt_for_an_earlier_policy_is_renewed_at_arming_and_the_votes_stand() {
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", "")).add_rule(WEIGH)).await;
    let action = gate.agent().refund("A", 250).await;
    let waiting = push(&gate, &action, [sign(&claims_for("anomaly", &action))]).await.with(200);
    gate.by("ana").approve(&waiting).await;
    gate.add_rule("// A new hash.");
    gate.reload().await;
    let stale = gate.by("cleo").approve(&waiting).await;
    assert_is(&stale, "awaiting_signals", "signal.missing");
    push(&gate, &action, [sign(&claims_for("anomaly", &action))]).await.assert_problem(422, "signal.invalid");
    push(&gate, &action, [sign(&claims_for("anomaly", &stale))]).await.with(200);
    let done = gate.agent().at_rest(&action).await;
    assert_eq!((&done["state"], &done["decision"]), (&json!("succeeded"), &waiting["decision"]));
}

/// An issuer that answers each request with what it is next told to make of good claims, and until then hangs.
async fn scripted_issuer() -> (String, mpsc::UnboundedSender<fn(Value) -> Value>) {
    let (script, next) = mpsc::unbounded_channel::<fn(Value) -> Value>();
    let next = Arc::new(Mutex::new(next));
    let answer = async move |Json(request): Json<Value>| {
        let input = &request["input"];
        assert_eq!(input["digest"], json!(keyturn_base::digest::Digest::of_json(&input["document"])));
        let make = next.lock().await.recv().await.unwrap();
        Json(json!({"result": make(claims("anomaly", &input["digest"], &input["policy"]))}))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("url = \"http://{}/\"", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (url, script)
}

#[tokio::test]
async fn a_submission_waits_through_the_first_fetch_and_a_bad_receipt_is_fetched_again() {
    let (url, script) = scripted_issuer().await;
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", &url))).await;
    script.send(|claims| json!(sign(&claims))).unwrap();
    assert_is(&gate.agent().refund("A", 5).await, "succeeded", "effect.done");

    script.send(|_| json!(true)).unwrap();
    let action = gate.agent().refund("B", 5).await;
    assert_is(&action, "awaiting_signals", "signal.missing");
    assert_is(
        &gate.agent().propose(&json!({"tool": "lookup", "arguments": {"order": "A"}})).await,
        "succeeded",
        "effect.done",
    );
    script.send(|claims| json!(sign(&with(claims, "aud", "staging")))).unwrap();
    script.send(|claims| json!(sign(&claims))).unwrap();
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    assert_eq!(gate.agent().recorded(&action, "signal.refused").await.len(), 2);
}

#[tokio::test]
async fn a_fresh_receipt_that_is_worse_tightens_the_decision() {
    let (url, script) = scripted_issuer().await;
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", &url)).add_rule(WEIGH)).await;
    script.send(|claims| json!(sign(&claims))).unwrap();
    let action = gate.agent().refund("A", 250).await;
    gate.add_rule("// A new hash.");
    gate.reload().await;
    gate.by("ana").approve(&action).await;
    assert_is(&gate.by("cleo").approve(&action).await, "awaiting_signals", "signal.missing");
    script.send(|claims| json!(sign(&with(claims, "score", 99)))).unwrap();
    let tightened = gate.agent().once(&action, "state", "awaiting_approval").await;
    assert_eq!(tightened["approval"]["needs"][1], json!({"name": "legal", "quorum": 1, "approved_by": []}));
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_fetched_receipt_is_fetched_again_after_a_pause_and_its_reason_is_shown() {
    let (url, script) = scripted_issuer().await;
    let rule = r#"forbid (principal, action == Action::"refund", resource) when { context.signals.anomaly.verdict == "fail" };"#;
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", &url)).add_rule(rule)).await;
    script.send(|claims| json!(sign(&with(claims, "reason", "A <b>known</b>\ncustomer")))).unwrap();
    let action = gate.agent().refund("A", 250).await;
    assert!(action["message"].as_str().unwrap().contains("anomaly says: “A <b>known</b> customer”"), "{action}");
    let browser = crate::doors::inbox::Browser::signed_in(&gate, "ana").await;
    let page = browser.get(&format!("/inbox/actions/{}", id(&action))).await.text();
    assert!(page.contains("known") && !page.contains("<b>known"));

    script.send(|claims| json!(sign(&with(with(claims, "verdict", "fail"), "reason", "Refunded since")))).unwrap();
    gate.by("ana").approve(&action).await;
    let blocked = gate.by("ben").approve_and_wait(&action, "60").await.with(200);
    assert_is(&blocked, "blocked", "policy.denied");
    assert!(blocked["message"].as_str().unwrap().contains("Refunded since") && gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_claim_brings_a_fresh_receipt() {
    let (url, script) = scripted_issuer().await;
    let terms = issuer("anomaly", &url).replace("refund", "local");
    let gate = Gate::start_with(|it| it.add_tool("local", "run = \"agent\"").add_to_config(&terms)).await;
    (0..2).for_each(|_| script.send(|claims| json!(sign(&claims))).unwrap());
    let action = gate.agent().call("local", json!({})).await;
    assert_is(&gate.agent().post_to(&action, "claim", json!({})).await.with(200), "executing", "effect.pending");
    assert_eq!(gate.agent().recorded(&action, "signal.received").await.len(), 2);
}

#[tokio::test]
async fn an_issuer_that_is_down_lets_nothing_through() {
    let down = Tool::closed();
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", &format!("url = \"{}\"", down.url)))).await;
    let action = gate
        .agent()
        .propose(&json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}, "expires_in": 1}))
        .await;
    assert_is(&gate.agent().at_rest(&action).await, "expired", "action.expired");
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_example_issuer_works_with_the_gate() {
    let project = Project::new();
    project.write("issuer.pem", &key_of("anomaly").to_pem().unwrap());
    let mut node = tokio::process::Command::new("node");
    node.arg(repository().join("examples/issuer/issuer.js")).arg(project.path("issuer.pem")).arg("0");
    let mut node = node.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(node.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    project.add_to_config(&issuer("anomaly", &format!("url = \"{url}\""))).add_rule(WEIGH);
    let gate = project.serve().await;
    assert_is(&gate.agent().refund("Zoë", 4.5).await, "succeeded", "effect.done");
    assert_eq!(gate.agent().refund("A", 800).await["decision"]["rules"], json!(["large", "unusual"]));
}

#[tokio::test]
async fn renewing_a_receipt_gives_a_failing_tool_no_more_time() {
    let (url, script) = scripted_issuer().await;
    let project = Project::with_closed_tool();
    project
        .add_to_config(&issuer("anomaly", &format!("{url}\nmax_age = \"2s\"")))
        .set("tools.refund", "retry_for = \"4s\"");
    let gate = project.serve().await;
    (0..200).for_each(|_| script.send(|claims| json!(sign(&claims))).unwrap());
    let action = gate.agent().at_rest(&gate.agent().start_refund("A", 5).await).await;
    assert_is(&action, "failed", "tool.unreachable");
    assert!(!gate.agent().recorded(&action, "signal.lapsed").await.is_empty());
}

#[tokio::test]
async fn a_receipt_may_name_its_algorithm_as_rfc_9864_does() {
    let gate = Gate::start_with(|it| it.add_to_config(&issuer("anomaly", ""))).await;
    let receipt = |claims: Value| {
        let header = json!({"alg": "Ed25519", "typ": TYPE});
        let signed = format!("{}.{}", base64url(header.to_string()), base64url(claims.to_string()));
        json!([format!("{signed}.{}", key_of("anomaly").sign(signed.as_bytes()))])
    };
    assert_is(&submit_with(&gate, receipt).await, "succeeded", "effect.done");
}
