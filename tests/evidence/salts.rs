//! Nothing that an erasure leaves confirms a guess at what it took.

use keyturn_base::canonical;
use keyturn_base::digest::Digest;
use keyturn_base::keys::base64url;

use crate::support::*;

fn refund(amount: u32) -> Value {
    json!({"tool": "refund", "arguments": {"order": "kim@example.com", "amount": amount}})
}

async fn prepare(agent: &Client, key: &str) -> Value {
    let request = agent.request(reqwest::Method::POST, "/v1/actions/prepare").header("Idempotency-Key", key);
    Reply::to(request.json(&refund(5))).await.with(200)
}

#[tokio::test]
async fn no_plain_hash_no_salt_and_no_signature_of_a_note_outlives_an_erasure() {
    let gate = Gate::start_with(|it| it.set("tools.refund", "once_per = \"{args.order}\"")).await;
    let (agent, mut telltales) = (gate.agent(), Vec::<Vec<u8>>::new());
    let rejected = agent.propose(&refund(300)).await;
    gate.by("ana").vote(&rejected, "reject", "Not for Kim").await.with(200);
    let signed = canonical::to_string(&statement(&rejected, "ana", "reject", "Not for Kim"));
    telltales.push(key_of("ana").sign(signed.as_bytes()).0.into());
    let cancelled = agent.propose(&refund(400)).await;
    agent.post_to(&cancelled, "cancel", json!({"reason": "For kim@example.com"})).await.with(200);
    let paid = agent.propose(&refund(5)).await;
    let answer = gate.blobs("SELECT result FROM actions WHERE state = 'succeeded'").await.remove(0);
    let readback = canonical::to_string(&paid["document"]["arguments"]);
    telltales.extend([&answer[..], readback.as_bytes(), b"kim@example.com"].map(|it| Digest::of(it).0.into()));
    for action in [&rejected, &cancelled, &paid] {
        let (document, arguments) = (&action["document"], Digest::of_json(&action["document"]["arguments"]));
        let call = Digest::of_parts(&[&arguments.0, b"refund"]);
        telltales.extend([arguments, call, Digest::of(document["target"].as_str().unwrap())].map(|it| it.0.into()));
        let events = agent.events(action).await;
        let salts = events.iter().filter_map(|it| it["payload"]["salt"].as_str()).chain(document["salt"].as_str());
        telltales.extend(salts.map(|salt| hex::decode(salt).unwrap()));
    }
    assert_eq!(telltales.len(), 18, "each document has a salt, and so have the note and the reason");

    gate.run(&["erase", "--matching", "kim@example.com"]).await.ok();
    assert_eq!(gate.audit(&[]).await["erased"], 3);
    gate.copy_database("dump").await;
    let files = ["keyturn.db", "keyturn.db-wal", "all.bundle", "dump"]
        .map(|it| std::fs::read(gate.path(it)).unwrap_or_default());
    let left = [files.concat(), gate.unpacked().await, json!(agent.list("").await).to_string().into()].concat();
    for (index, telltale) in telltales.iter().enumerate() {
        for form in [telltale.clone(), hex::encode(telltale).into(), base64url(telltale).into()] {
            assert!(!left.windows(form.len()).any(|window| window == form), "{index}");
        }
    }
    assert_is(&agent.propose(&refund(300)).await, "blocked", "approval.rejected");
    assert_is(&agent.propose(&refund(6)).await, "blocked", "effect.duplicate");
}

#[tokio::test]
async fn a_prepared_document_is_the_one_that_is_submitted_until_it_is_erased() {
    let gate = Gate::start().await;
    let prepared = prepare(&gate.agent(), "key").await;
    assert_ne!(prepare(&gate.agent(), "another").await["document"]["salt"], prepared["document"]["salt"]);
    let gate = gate.restart().await;
    assert_eq!(prepare(&gate.agent(), "key").await, prepared);
    let action = gate.agent().submit("key", &refund(5)).await.with(201);
    assert_eq!((&action["document"], &action["digest"]), (&prepared["document"], &prepared["digest"]));
    assert_eq!(prepare(&gate.agent(), "key").await, prepared);
    gate.by("olga").command(&action, "erase").await.with(200);
    assert_ne!(prepare(&gate.agent(), "key").await["digest"], prepared["digest"]);
    assert_eq!(gate.number("SELECT count(*) FROM shared_state WHERE key LIKE 'prepared/%'").await, 1);
}
