//! A database that a release wrote opens whole in every later one. `tests/fixtures` has one for each release and kind.
//!
//! `KEYTURN_FIXTURE=tests/fixtures/VERSION cargo test --test gate this_releases` saves this release's.
//! A saved one is never written again.

use keyturn_core::events::{Kind, Payload};
use keyturn_core::model::State;
use keyturn_store::clock;
use tokio::process::Command;

use crate::support::*;

fn project() -> Project {
    let project = Project::new();
    project.write("keyturn.toml", include_str!("../fixtures/keyturn.toml"));
    project.write("policy.cedar", include_str!("../fixtures/policy.cedar"));
    project.write("gate.pem", &key_of("gate").to_pem().unwrap());
    project
}

/// Each state has an action, with the state's name as its key and its task.
fn call(state: &str) -> Value {
    let tool = match state {
        "awaiting_signals" => "risky",
        "awaiting_claim" | "executing" => "local",
        _ => "pay",
    };
    json!({"tool": tool, "task": state, "arguments": {"case": state}, "expires_in": (state == "expired").then_some(0.2)})
}

async fn fill(gate: &Gate) {
    let (agent, olga) = (gate.agent(), gate.by("olga"));
    for state in State::ALL.iter().map(|state| state.as_str()) {
        let action = agent.submit(state, &call(state)).await.with(201);
        match state {
            "awaiting_approval" => gate.by("ana").approve(&action).await,
            "ready" => {
                olga.post("/v1/brakes", &json!({"outcome": "BLOCK", "task": state, "reason": "held"})).await.with(201);
                gate.by("ana").approve(&action).await;
                gate.by("ben").approve(&action).await
            }
            "executing" => agent.post_to(&action, "claim", json!({})).await.with(200),
            "rejected" => gate.by("ana").vote(&action, "reject", "No").await.with(200),
            "cancelled" => agent.command(&action, "cancel").await.with(200),
            "superseded" => {
                olga.command(&action, "resume").await.with(200);
                agent.get(&format!("/v1/actions/{}?follow=true&wait=60", id(&action))).await.with(200)
            }
            _ => action.clone(),
        };
        agent.once(&action, "state", state).await;
    }
    gate.download("audrey", "/v1/ledger/checkpoint", "checkpoint.cbor").await;
}

async fn resume(gate: &Gate) {
    let (agent, olga) = (gate.agent(), gate.by("olga"));
    gate.write("effects", "");
    for state in State::ALL {
        let action = agent.submit_text(state.as_str(), 0, call(state.as_str()).to_string()).await.with(200);
        assert_eq!(action["state"], state.as_str());
        agent.events(&action).await.into_iter().for_each(assert_has_its_shape);
        let report = async || agent.post_to(&action, "report", json!({"ok": true})).await.with(200);
        match state {
            State::AwaitingApproval => gate.by("ben").approve(&action).await,
            State::AwaitingSignals => {
                agent.post_to(&action, "receipts", json!({"receipts": [receipt(&action)]})).await.with(200)
            }
            State::Deferred => olga.command(&action, "resume").await.with(200),
            State::AwaitingClaim => {
                agent.post_to(&action, "claim", json!({})).await.with(200);
                report().await
            }
            State::Ready => {
                let brakes = olga.get("/v1/brakes").await.with(200);
                gate.run_as("olga", &["brake", "lift", id(&brakes["items"][0])]).await.ok().into()
            }
            State::Executing => report().await,
            State::InDoubt => {
                let claim = json!({"effect": "happened", "reason": "seen"});
                eventually("its fence to end", async || {
                    Some(olga.post_to(&action, "resolve", claim.clone()).await).filter(|it| it.status != 409)
                })
                .await
                .with(200)
            }
            _ => continue,
        };
        let ended = agent.get(&format!("/v1/actions/{}?follow=true&wait=60", id(&action))).await.with(200);
        assert_is(&ended, "succeeded", "effect.done");
    }
    assert_eq!(gate.read("effects"), "awaiting_approval\nawaiting_signals\ndeferred\nready\n");
    assert_is(&agent.propose(&call("succeeded")).await, "blocked", "effect.duplicate");
    assert_eq!(olga.get("/v1/budgets").await.with(200)["items"][0]["spent"], 6);
    let verdict = gate.audit(&["--checkpoint", "checkpoint.cbor"]).await;
    assert_eq!((&verdict["records"], &verdict["open"]), (&json!(State::ALL.len() + 3), &json!(0)), "{verdict}");
}

/// Its type reads all of it, and would write the same.
fn assert_has_its_shape(mut event: Value) {
    event["payload"].as_object_mut().unwrap().retain(|name, _| name != "state_sha256" && name != "salt");
    let kind = Kind::named(event["type"].as_str().unwrap()).unwrap();
    assert_eq!(json!(Payload::read(kind, &event["payload"]).unwrap()), event["payload"]);
}

fn receipt(action: &Value) -> String {
    let now = clock::now().seconds();
    let claims = json!({"iss": "risk", "aud": "fixture", "sub": action["digest"], "tenant": "default", "kind": "anomaly",
        "policy": action["signals"]["policy"], "iat": now, "exp": now + 300, "jti": "1", "verdict": "pass", "score": 0});
    keyturn_base::jws::sign(&key_of("risk"), keyturn_core::model::TYPE, &claims)
}

/// The names of the database and of its checkpoint, in a release's folder.
fn files(project: &Project) -> [&'static str; 2] {
    if project.is_on_postgres() { ["postgres.sql", "postgres.checkpoint"] } else { ["sqlite.db", "sqlite.checkpoint"] }
}

#[tokio::test]
async fn this_releases_actions_resume_from_every_state() {
    let gate = project().serve().await;
    fill(&gate).await;
    let project = gate.kill().await;
    if let Some(folder) = std::env::var_os("KEYTURN_FIXTURE") {
        let [database, checkpoint] = files(&project).map(|name| repository().join(&folder).join(name));
        std::fs::copy(project.path("checkpoint.cbor"), checkpoint).unwrap();
        match project.postgres_url() {
            Some(url) => {
                Output::of(Command::new("pg_dump").args(["--inserts", "--no-owner", url, "--file"]).arg(database))
                    .await
                    .ok()
            }
            None => {
                project.copy_database(database.to_str().unwrap()).await;
                String::new()
            }
        };
    }
    resume(&project.serve().await).await;
}

#[tokio::test]
async fn every_saved_releases_actions_resume_from_every_state() {
    let releases = std::fs::read_dir(repository().join("tests/fixtures")).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = releases.filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let project = project();
        let [database, checkpoint] = files(&project).map(|name| release.join(name));
        std::fs::copy(checkpoint, project.path("checkpoint.cbor")).unwrap();
        match project.postgres_url() {
            Some(url) => drop(
                Output::of(Command::new("psql").args(["--set", "ON_ERROR_STOP=1", url, "--file"]).arg(database))
                    .await
                    .ok(),
            ),
            None => drop(std::fs::copy(database, project.path("keyturn.db")).unwrap()),
        }
        resume(&project.serve().await).await;
    }
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused() {
    let gate = Gate::start().await;
    gate.sql("INSERT INTO _sqlx_migrations SELECT 9999, description, installed_on, success, checksum, execution_time FROM _sqlx_migrations LIMIT 1").await;
    gate.agent().get("/readyz").await.assert_problem(503, "gate.stale");
    assert!(gate.kill().await.run(&["serve"]).await.error().contains("written by a newer release"));
}

#[tokio::test]
async fn a_backup_migrates_nothing() {
    let project = Project::new().on_sqlite().serve().await.kill().await;
    // Any migration would now fail, since its tables are there.
    project.sql("DELETE FROM _sqlx_migrations").await;
    project.run(&["backup", "--out", "copy.db"]).await.ok();
    assert!(project.run(&["serve"]).await.error().contains("already exists"));
}
