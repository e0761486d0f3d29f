//! Revoking a token or a key takes all that came from it.

use keyturn_base::digest::Digest;
use keyturn_base::keys::PrivateKey;

use crate::containment::tasks::child;
use crate::doors::inbox::{Browser, invite};
use crate::support::*;

async fn works(client: &Client) -> bool {
    client.get("/v1/me").await.status == 200
}

fn task(id: &str) -> Value {
    json!({"id": id, "grant": ["refund"]})
}

#[tokio::test]
async fn a_tasks_token_takes_its_descendants_and_leaves_the_rest() {
    let gate = Gate::start().await;
    let top = child(&gate, &gate.agent(), task("top")).await;
    let token = top.post("/v1/tasks", &task("middle")).await.with(201)["token"].as_str().unwrap().to_owned();
    let middle = Client::new(&gate.url, "support", &token);
    let (below, beside) = (child(&gate, &middle, task("below")).await, child(&gate, &top, task("beside")).await);
    let lowest = child(&gate, &below, task("lowest")).await;
    assert_eq!(gate.run(&["token", "revoke", &token]).await.ok().lines().count(), 3);
    for (client, is_left) in [(&top, true), (&beside, true), (&middle, false), (&below, false), (&lowest, false)] {
        assert_eq!(works(client).await, is_left);
    }
    below.post("/v1/tasks", &task("more")).await.assert_problem(401, "auth.required");
    assert_eq!(gate.run(&["token", "list"]).await.ok().lines().count(), 1 + 2);
}

#[tokio::test]
async fn replacing_an_agents_token_ends_its_tasks_for_good() {
    let gate = Gate::start().await;
    let top = child(&gate, &gate.agent(), task("top")).await;
    let below = child(&gate, &top, task("below")).await;
    let [old, new] = ["token-support", "token-new"].map(|token| Digest::of(token).to_string());
    for (from, to) in [(&old, &new), (&new, &old)] {
        gate.edit(from, to);
        gate.reload().await;
        assert!(!works(&top).await && !works(&below).await);
    }
}

#[tokio::test]
async fn tokens_expire_and_no_child_outlives_its_parent() {
    let gate = Gate::start().await;
    for life in ["0s", "soon", "-1d", "9999y"] {
        assert_ne!(gate.run(&["token", "create", "support", "--expires", life]).await.code, 0, "{life}");
    }
    let usual = gate.agent().post("/v1/tasks", &task("usual")).await.with(201);
    let ends_at: keyturn_base::time::Time = usual["expires_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(ends_at.since(keyturn_store::now()).as_secs().div_ceil(86_400), 30);
    let token = gate.run(&["token", "create", "support", "--expires", "4s"]).await.ok();
    let agent = Client::new(&gate.url, "support", &token);
    let below = child(&gate, &agent, task("below")).await;
    eventually("its end", async || (!works(&agent).await).then_some(())).await;
    assert!(!works(&below).await);
}

async fn add_device(gate: &Gate, from: &PrivateKey, new: &PrivateKey) {
    let mut browser = Browser::new(gate);
    let possession = browser.signed("keyturn.sign-in.v1", from).await;
    browser.script("/inbox/sign-in", &possession).await.with(200);
    let possession = browser.signed("keyturn.add-device.v1", from).await;
    let link = browser.script("/inbox/keys/invite", &possession).await.with(200);
    Browser::new(gate).enrol(link["url"].as_str().unwrap().split_once('#').unwrap().1, new).await.with(200);
}

async fn live_keys(gate: &Gate, person: &str) -> Vec<Value> {
    let listed: Value = serde_json::from_str(&gate.run(&["key", "list", person, "--json"]).await.ok()).unwrap();
    listed["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["revoked_at"].is_null())
        .map(|it| it["key"].clone())
        .collect()
}

#[tokio::test]
async fn a_key_takes_the_keys_that_were_added_from_it_unless_one_is_kept() {
    let gate = Gate::start().await;
    for (from, new) in [("ben", "thief"), ("thief", "accomplice"), ("ben", "phone"), ("phone", "tablet")] {
        add_device(&gate, &key_of(from), &key_of(new)).await;
    }
    let action = gate.agent().refund("A", 250).await;
    gate.by("ben").cast(&action, &statement(&action, "ben", "approve", ""), &key_of("accomplice")).await.with(200);
    let [stolen, thief, accomplice, phone, tablet, anas] =
        ["ben", "thief", "accomplice", "phone", "tablet", "ana"].map(|name| key_of(name).public().to_string());
    assert!(gate.run(&["key", "revoke", &stolen, "--keep", &anas]).await.error().contains("was not added from"));
    assert_eq!(live_keys(&gate, "ben").await.len(), 5);

    let said = gate.run(&["key", "revoke", &stolen, "--keep", &phone]).await.ok();
    assert!([&stolen, &thief, &accomplice].iter().all(|key| said.contains(*key)), "{said}");
    let left = live_keys(&gate, "ben").await;
    assert!(left.len() == 2 && left.contains(&json!(phone)) && left.contains(&json!(tablet)));
    // Nothing but the command's own commit tells the gate, whose next timer is days away.
    let lapsed = async || gate.agent().now(&action).await["approval"].get("lapsed").cloned();
    assert_eq!(eventually("the lapse", lapsed).await, json!([{"person": "ben", "code": "vote.key"}]));
}

#[tokio::test]
async fn an_unused_invite_ends_by_cancel_and_with_its_persons_keys() {
    let gate = Gate::start().await;
    assert!(gate.run(&["invite", "anna", "--cancel"]).await.error().contains("did you mean `ana`"));
    for command in [&["invite", "ana", "--cancel"], &["key", "revoke", "ana"]] {
        let (anas, bens) = (invite(&gate, "ana").await, invite(&gate, "ben").await);
        gate.run(command).await.ok();
        Browser::new(&gate).enrol(&anas, &key_of("late")).await.assert_problem(410, "invite.invalid");
        Browser::new(&gate).enrol(&bens, &key_of(command[0])).await.with(200);
    }
}

#[tokio::test]
async fn revoking_by_name_passes_a_key_of_an_earlier_tenant() {
    let gate = Gate::start().await;
    Browser::new(&gate).enrol(&invite(&gate, "nobody").await, &key_of("earlier")).await.with(200);
    gate.set("people.nobody", "tenant = \"elsewhere\"");
    gate.reload().await;
    Browser::new(&gate).enrol(&invite(&gate, "nobody").await, &key_of("live")).await.with(200);
    gate.run(&["key", "revoke", "nobody"]).await.ok();
    assert!(live_keys(&gate, "nobody").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bundle_fails_where_a_revoked_key_votes() {
    let gate = Gate::start().await;
    let (before, after) = (gate.agent().refund("disputed-1", 5).await, gate.agent().refund("disputed-2", 5).await);
    gate.by("ben").approve(&before).await;
    gate.agent().at_rest(&before).await;
    gate.run(&["key", "revoke", "ben"]).await.ok();
    assert_eq!(gate.audit(&[]).await["ok"], true);
    gate.remove_with_the_gates_key(format!("revoked/{}", key_of("ben").public())).await;
    gate.by("ben").approve(&after).await;
    gate.agent().at_rest(&after).await;
    assert_eq!(gate.audit(&[]).await["code"], "keyturn.key_revoked");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bundle_fails_where_a_call_is_armed_under_a_kill_switch() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Hold { acts: true }]);
    let in_flight = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    gate.run_as("olga", &["brake", "set", "--agent", "support", "--reason", "Stop"]).await.ok();
    gate.tool.release();
    gate.agent().at_rest(&in_flight).await;
    gate.by("other").refund("B", 5).await;
    assert_eq!(gate.audit(&[]).await["admitted"], 2);
    gate.remove_with_the_gates_key("brakes/default".to_owned()).await;
    gate.agent().refund("C", 5).await;
    assert_eq!(gate.audit(&[]).await["code"], "keyturn.armed_under_brake");
}
