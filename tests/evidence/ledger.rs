//! The ledger, its proofs, and the bundles that are exported from it.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};

use crate::support::*;

pub async fn entries(gate: &Gate, kind: &str) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = gate.by("audrey").get(&format!("/v1/ledger?cursor={after}")).await.with(200);
        all.extend(page["items"].as_array().unwrap().iter().filter(|event| event["type"] == kind).cloned());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    all
}

/// One allowed, one approved and one blocked, all sealed and listed.
pub async fn with_history() -> (Gate, [Value; 3]) {
    let gate = Gate::start().await;
    let allowed = gate.agent().refund("A", 5).await;
    let approved = gate.agent().refund("B", 250).await;
    gate.by("ana").approve(&approved).await;
    gate.by("ben").approve(&approved).await;
    gate.agent().at_rest(&approved).await;
    let blocked = gate.agent().refund("C", 9000).await;
    gate.agent().events(&blocked).await;
    gate.download("audrey", "/v1/ledger/checkpoint", "saved.cbor").await;
    (gate, [allowed, approved, blocked])
}

#[tokio::test]
async fn the_ledger_lists_every_administrative_act_and_late_refusal() {
    let (gate, [_, approved, _]) = with_history().await;
    gate.run(&["token", "create", "ana"]).await.ok();
    gate.run(&["token", "revoke", &gate.run(&["token", "create", "ben"]).await.ok()]).await.ok();
    let invite = gate.run(&["invite", "ana"]).await.ok();
    crate::doors::inbox::Browser::new(&gate).enrol(invite.split_once('#').unwrap().1, &key_of("new")).await.with(200);
    gate.run(&["key", "revoke", &key_of("new").public().to_string()]).await.ok();
    let brake = gate.by("olga").post("/v1/brakes", &json!({"outcome": "BLOCK", "reason": "drill"})).await.with(201);
    gate.run_as("olga", &["brake", "lift", id(&brake)]).await.ok();
    gate.add_rule("// edited").set("agents.other", "rate_per_minute = 1");
    gate.reload().await;
    gate.reload().await;
    gate.by("cleo").vote(&approved, "reject", "").await.assert_problem(409, "vote.closed");
    gate.by("other").refund("D", 5).await;
    for key in 0..60 {
        gate.by("other")
            .submit(&key.to_string(), &json!({"tool": "refund", "arguments": {}}))
            .await
            .assert_problem(429, "limit.rate");
    }

    for (kind, count) in [
        ("record.sealed", 4),
        ("token.created", 2),
        ("token.revoked", 1),
        ("invite.created", 1),
        ("key.enrolled", 1),
        ("key.revoked", 1),
        ("brake.set", 1),
        ("brake.lifted", 1),
        ("rules.changed", 2),
    ] {
        assert_eq!(entries(&gate, kind).await.len(), count, "{kind}");
    }
    assert_eq!(entries(&gate, "brake.lifted").await[0]["principal"], "person:olga");
    let refused = entries(&gate, "request.refused").await;
    assert_eq!(
        (&refused[0]["principal"], &refused[0]["payload"]["code"]),
        (&json!("person:cleo"), &json!("vote.closed"))
    );
    assert!((31..60).contains(&refused.len()), "{}", refused.len());
    assert_eq!(gate.by("zed").get("/v1/ledger").await.with(200)["size"], 2);
    gate.by("ana").get("/v1/ledger").await.assert_problem(403, "auth.forbidden");
    assert_eq!(gate.audit(&[]).await["records"], 4);
    assert!(std::fs::read(gate.path("all.bundle")).unwrap().windows(9).any(|bytes| bytes == b"// edited"));
}

#[tokio::test]
async fn proofs_verify_for_every_entry_and_every_earlier_size() {
    let (gate, [allowed, ..]) = with_history().await;
    for order in 0..7 {
        gate.agent().refund(&order.to_string(), 5).await;
    }
    for seq in 1..=11 {
        gate.download("audrey", &format!("/v1/ledger/inclusion?seq={seq}"), "proof").await;
        assert_eq!(gate.verify("event-proof", &["proof"]).await["event"]["seq"], seq);
        gate.download("audrey", &format!("/v1/ledger/consistency?size={seq}"), "proof").await;
        assert_eq!(gate.verify("consistency", &["proof"]).await["before"]["size"], seq);
        assert_eq!(gate.verify("consistency", &["proof", "--checkpoint", "saved.cbor"]).await["ok"], seq == 4);
    }
    gate.by("audrey").get("/v1/ledger/consistency?size=12").await.assert_problem(400, "request.invalid");

    gate.download("support", &format!("/v1/actions/{}/inclusion", id(&allowed)), "proof").await;
    gate.download("support", &format!("/v1/actions/{}/record", id(&allowed)), "record").await;
    assert_eq!(
        gate.verify("event-proof", &["proof"]).await["event"]["payload"]["root"],
        gate.verify("record", &["record"]).await["root"]
    );
}

#[tokio::test]
async fn tampering_with_what_is_stored_fails_verification_and_names_the_place() {
    for (sql, code, place) in [
        ("DELETE FROM actions WHERE id = 'ID'", "keyturn.record_missing", "ID"),
        (
            "UPDATE actions SET body = (SELECT body FROM actions WHERE seq = 1) WHERE id = 'ID'",
            "keyturn.record_changed",
            "ID",
        ),
        ("UPDATE actions SET body = substr(body, 1, 900) WHERE id = 'ID'", "record.decode", "ID"),
        (
            "UPDATE documents SET document = (SELECT document FROM documents WHERE seq = 1) WHERE seq = (SELECT seq FROM actions WHERE id = 'ID')",
            "keyturn.document_mismatch",
            "ID",
        ),
        ("a forged erasure", "keyturn.document_missing", "ID"),
        (
            "DELETE FROM actions WHERE id = 'ID'; DELETE FROM ledger WHERE tenant = 'default' AND seq = 3",
            "keyturn.record_missing",
            "entry 3",
        ),
        (
            "UPDATE ledger SET seq = -seq WHERE tenant = 'default' AND seq IN (2, 3); UPDATE ledger SET seq = 5 + seq WHERE seq < 0",
            "keyturn.record_missing",
            "entry 2",
        ),
        ("UPDATE policies SET source = substr(source, 1, 9)", "keyturn.policy_missing", "has been changed"),
        ("DELETE FROM policies", "keyturn.policy_missing", "action"),
    ] {
        let (gate, [_, approved, _]) = with_history().await;
        let sound = gate.audit(&[]).await;
        assert_eq!((&sound["admitted"], &sound["refused"]), (&json!(2), &json!(1)), "{sound}");
        if sql == "a forged erasure" {
            let mut body = gate.body(id(&approved)).await;
            body.erased = Some(("gone".into(), "{}".into()));
            gate.set_body(id(&approved), body).await;
        } else {
            gate.sql(&sql.replace("ID", id(&approved))).await;
        }
        let verdict = gate.audit(&[]).await;
        assert_eq!(verdict["code"], code, "{sql}: {verdict}");
        assert!(verdict["detail"].as_str().unwrap().contains(&place.replace("ID", id(&approved))), "{sql}: {verdict}");
    }
}

#[tokio::test]
async fn a_history_that_the_gates_own_key_signed_anew_is_found_by_a_saved_checkpoint() {
    let (gate, _) = with_history().await;
    assert_eq!(gate.audit(&["--checkpoint", "saved.cbor"]).await["ok"], true);
    let project = gate.kill().await;
    project.sql("DELETE FROM ledger; DELETE FROM ledger_heads; DELETE FROM actions").await;
    let gate = project.serve().await;
    for order in 0..6 {
        assert_eq!(gate.audit(&["--checkpoint", "saved.cbor"]).await["code"], "keyturn.history_rewritten");
        gate.agent().refund(&order.to_string(), 5).await;
    }
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn an_edited_ledger_is_never_extended_and_a_forged_entry_never_listed() {
    let (gate, _) = with_history().await;
    let forged = json!({"tenant": "default", "kind": "brake.set", "at": "2027-01-01T00:00:00Z", "payload": {}});
    gate.sql(&format!("INSERT INTO ledger_queue (entry, proof) SELECT '{forged}', nodes FROM ledger")).await;
    assert!(entries(&gate, "brake.set").await.is_empty());

    gate.sql("UPDATE ledger SET event = (SELECT event FROM ledger WHERE seq = 2) WHERE seq = 4").await;
    assert_is(&gate.agent().refund("D", 5).await, "succeeded", "effect.done");
    gate.by("audrey").get("/v1/ledger/checkpoint").await.assert_problem(500, "record.invalid");
    gate.by("foreign").refund("E", 5).await;
    assert_eq!(gate.by("zed").get("/v1/ledger").await.with(200)["size"], 2);
    assert!(
        gate.run(&["export", "--out", "all.bundle"])
            .await
            .error()
            .contains("the latest actions are not in this export")
    );
    assert_eq!(gate.verify("bundle", &["all.bundle"]).await["ok"], false);
}

#[tokio::test]
async fn the_ledger_lists_each_record_once_across_crashes_and_nodes() {
    let mut gate = Gate::start().await;
    let second = if gate.is_on_postgres() { Some(gate.elsewhere().serve().await) } else { None };
    let mut expected = BTreeSet::new();
    for round in 0..3 {
        let agents = [gate.agent(), second.as_ref().unwrap_or(&gate).agent()];
        let refund =
            async |order: usize| id(&agents[order % 2].refund(&format!("{round}-{order}"), 5).await).to_owned();
        expected.extend(stream::iter(0..50).map(refund).buffer_unordered(10).collect::<Vec<_>>().await);
        gate = gate.restart().await;
    }
    let listed = entries(&gate, "record.sealed").await;
    assert_eq!(listed.len(), 150);
    assert_eq!(expected, listed.iter().map(|entry| entry["payload"]["action"].as_str().unwrap().to_owned()).collect());
    assert_eq!(gate.audit(&[]).await["admitted"], 150);
}

#[tokio::test]
async fn a_period_has_just_its_actions_and_can_reach_back_to_a_checkpoint() {
    let (gate, _) = with_history().await;
    for order in 0..6 {
        gate.agent().refund(&order.to_string(), 5).await;
    }
    let times: Vec<_> =
        entries(&gate, "record.sealed").await.iter().map(|entry| entry["time"].as_str().unwrap().to_owned()).collect();
    let export = async |flags: &[&str]| gate.run(&[&["export", "--out", "part"], flags].concat()).await.ok();
    let period = ["--since", &times[5], "--until", &times[7]];
    for (flags, count) in [
        (&period[..], 2),
        (&period[..2], 4),
        (&period[2..], 7),
        (&["--since", "2999-01-01"], 0),
        (&["--until", "2001-01-01"], 0),
    ] {
        export(flags).await;
        assert_eq!(gate.verify("bundle", &["part"]).await["records"], count, "{flags:?}");
    }
    export(&period).await;
    assert_eq!(
        gate.verify("bundle", &["part", "--checkpoint", "saved.cbor"]).await["code"],
        "keyturn.checkpoint_uncovered"
    );
    export(&[&period[..], &["--checkpoint", "saved.cbor"]].concat()).await;
    assert_eq!(gate.verify("bundle", &["part", "--checkpoint", "saved.cbor"]).await["records"], 2);
}

#[tokio::test]
async fn an_export_has_the_tenant_and_the_format_that_are_asked_for() {
    let (gate, _) = with_history().await;
    let foreign = gate.by("foreign").refund("D", 5).await;
    gate.run(&["export", "--out", "bundle.csv", "--format", "bundle", "--tenant", "default"]).await.ok();
    assert_eq!(gate.verify("bundle", &["bundle.csv"]).await["records"], 3);
    gate.run(&["export", "--out", "table", "--format", "csv", "--tenant", "elsewhere"]).await.ok();
    let rows = csv::Reader::from_path(gate.path("table")).unwrap().into_records();
    assert_eq!(rows.map(|row| row.unwrap()[0].to_owned()).collect::<Vec<_>>(), [id(&foreign)]);
    let error = gate.run(&["export", "--out", "table", "--tenant", "elsewher"]).await.error();
    assert_eq!(error, "error: there is no tenant `elsewher`; did you mean `elsewhere`?\n");
}

#[tokio::test]
async fn in_a_spreadsheet_an_agents_text_stays_text() {
    let gate = Gate::start().await;
    for task in ["=HYPERLINK(\"x\")", " @sum", "3544790567247868102", "a,\"b\""] {
        gate.agent()
            .propose(&json!({"tool": "refund", "task": task, "arguments": {"order": "é\n", "amount": 5}}))
            .await;
    }
    gate.run(&["export", "--out", "all.csv"]).await.ok();
    let rows: Vec<_> =
        csv::Reader::from_path(gate.path("all.csv")).unwrap().into_records().map(Result::unwrap).collect();
    let tasks: Vec<_> = rows.iter().map(|row| &row[5]).collect();
    assert_eq!(tasks, ["'=HYPERLINK(\"x\")", "' @sum", "'3544790567247868102", "a,\"b\""]);
    assert_eq!(&rows[0][13], r#"{"amount":5,"order":"é\n"}"#);
}

#[tokio::test]
async fn a_row_in_the_database_neither_lists_an_action_twice_nor_hides_one() {
    let (gate, [allowed, ..]) = with_history().await;
    let again = json!({"tenant": "default", "kind": "record.sealed", "at": "2027-01-01T00:00:00Z", "payload": {"action": allowed["id"]}});
    gate.sql(&format!("INSERT INTO ledger_queue (entry, proof) SELECT '{again}', nodes FROM ledger")).await;
    assert_eq!(entries(&gate, "record.sealed").await.len(), 3);
    let project = gate.kill().await;
    project.sql("DELETE FROM ledger; DELETE FROM ledger_heads").await;
    assert_eq!(project.serve().await.audit(&[]).await["records"], 3);
}

#[tokio::test]
async fn an_export_overwrites_only_an_earlier_export() {
    let (gate, _) = with_history().await;
    for name in ["all.bundle", "all.bundle", "all.csv", "all.csv"] {
        gate.run(&["export", "--out", name]).await.ok();
    }
    assert!(gate.run(&["export", "--out", "gate.pem"]).await.error().contains("no earlier export"));
    assert!(gate.verify("record", &["all.bundle"]).await["detail"].as_str().unwrap().contains("--kind bundle"));
}
