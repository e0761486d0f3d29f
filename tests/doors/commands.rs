//! The command line.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[tokio::test]
async fn the_demo_runs_with_nothing_set_up_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo = keyturn(folder.path());
    let printed = Output::of(
        demo.args(["demo", "--auto"]).env("TMPDIR", folder.path()).env("KEYTURN_DATABASE", "sqlite://x/y.db"),
    )
    .await
    .ok();
    for expected in [
        "blocked (policy.denied)",
        "returned (arguments.invalid)",
        "awaiting_approval",
        "Readback: the effect is present",
        "Record verified",
    ] {
        assert!(printed.contains(expected), "{expected}: {printed}");
    }
    assert_eq!(printed.matches("250 EUR on order A-17").count(), 1);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn init_writes_a_project_that_checks_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |arguments: &[&str]| Output::of(keyturn(folder.path()).args(arguments)).await;
    assert!(run(&["check"]).await.error().contains("keyturn init"));
    run(&["init"]).await.ok();
    assert!(run(&["check"]).await.ok().contains("is valid"));
    assert!(run(&["init"]).await.error().contains("already there"));
    run(&["init", "other/gate"]).await.ok();
    run(&["check", "--config", "other/gate/keyturn.toml"]).await.ok();

    std::fs::write(
        folder.path().join("call.json"),
        r#"{"tool": "refund", "arguments": {"order_id": "A", "amount": 250}, "facts": {"order": {"refundable": 300}}}"#,
    )
    .unwrap();
    let decided: Value =
        serde_json::from_str(&run(&["check", "--call", "call.json", "--agent", "support", "--json"]).await.ok())
            .unwrap();
    assert_eq!((&decided["outcome"], &decided["rules"]), (&json!("REQUIRE_APPROVAL"), &json!(["large-refund"])));
    assert!(!folder.path().join("keyturn.db").exists());
}

#[tokio::test]
async fn a_token_works_from_its_creation_until_its_revocation() {
    let gate = Gate::start().await;
    let token = gate.run(&["token", "create", "other"]).await.ok();
    let client = Client::new(&gate.url, "other", &token);
    assert_eq!(client.get("/v1/me").await.with(200)["name"], "other");
    let listed: Value = serde_json::from_str(&gate.run(&["token", "list", "--json"]).await.ok()).unwrap();
    gate.run(&["token", "revoke", listed["items"][0]["id"].as_str().unwrap()]).await.ok();
    client.get("/v1/me").await.assert_problem(401, "auth.required");
    assert!(gate.run(&["token", "revoke", "other"]).await.error().contains("token_sha256"));
    assert!(gate.run(&["token", "create", "--person", "support"]).await.error().contains("is an agent; use --agent"));
    assert!(gate.run(&["token", "create", "suport"]).await.error().contains("did you mean `support`?"));
}

#[tokio::test]
async fn a_flag_says_whose_token_it_is_where_an_agent_and_a_person_share_a_name() {
    let gate = Gate::start_with(|it| it.add_to_config("[agents.twin]\ngrant = [\"refund\"]\n[people.twin]")).await;
    assert!(gate.run(&["token", "create", "twin"]).await.error().contains("say which with --agent or --person"));
    let holders = async || {
        let listed: Value = serde_json::from_str(&gate.run(&["token", "list", "--json"]).await.ok()).unwrap();
        listed["items"].as_array().unwrap().iter().map(|token| token["holder"].clone()).collect::<Vec<_>>()
    };
    gate.run(&["token", "create", "--person", "twin"]).await.ok();
    assert_eq!(holders().await, [json!({"person": "twin"})]);
    gate.run(&["token", "create", "--agent", "twin"]).await.ok();
    gate.run(&["token", "revoke", "--person", "twin"]).await.ok();
    assert_eq!(holders().await, [json!({"agent": "twin"})]);
}

#[tokio::test]
async fn nothing_is_issued_or_served_without_the_gates_own_key() {
    let project = Gate::start().await.kill().await;
    assert_eq!(std::fs::metadata(project.path("gate.pem")).unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::remove_file(project.path("gate.pem")).unwrap();
    for replacement in [None, key_of("impostor").to_pem()] {
        if let Some(pem) = replacement {
            project.write("gate.pem", &pem);
        }
        for command in [
            &["serve"][..],
            &["invite", "ana"],
            &["token", "create", "ana"],
            &["token", "revoke", "ana"],
            &["key", "revoke", "ana"],
        ] {
            assert!(project.run(command).await.error().contains("restore the key"), "{command:?}");
        }
    }
}

#[tokio::test]
async fn a_database_keeps_its_deployment_and_a_gate_needs_its_credentials() {
    let project = Gate::start().await.kill().await;
    project.edit("deployment = \"test\"", "deployment = \"renamed\"");
    assert!(project.run(&["serve"]).await.error().contains("belongs to the deployment test"));
    project.edit("PAYMENTS_KEY", "UNSET_KEY");
    project.run(&["check"]).await.ok();
    assert!(project.run(&["serve"]).await.error().contains("UNSET_KEY"));
}

#[tokio::test]
async fn people_list_show_vote_cancel_and_resume_from_a_terminal() {
    let project = Project::new();
    let public = project.run(&["key", "generate", "--out", "ana.pem"]).await.ok();
    assert!(project.run(&["key", "generate", "--out", "ana.pem"]).await.error().contains("choose another"));
    project.edit(&key_of("ana-phone").public().to_string(), &public);
    let gate = project.serve().await;
    let agent = gate.agent();
    let (paid, returned, cancelled) =
        (agent.refund("\u{9b}2J\u{202e}", 250).await, agent.refund("B", 250).await, agent.refund("C", 250).await);

    assert_eq!(gate.run_as("ana", &["list", "--state", "awaiting_approval"]).await.ok().lines().count(), 4);
    assert_eq!(
        gate.run_as("ana", &["list", "--since", "2020-01-01", "--limit", "2", "--json"])
            .await
            .ok()
            .matches("created_at")
            .count(),
        2
    );
    let hint = gate.run_as("ana", &["list", "--limit", "2"]).await.err;
    let cursor = hint.strip_prefix("There are more: add --cursor ").unwrap().trim_end();
    let rest = gate.run_as("ana", &["list", "--cursor", cursor]).await.ok();
    assert_eq!(rest.lines().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(), ["ID", id(&paid)]);
    assert!(gate.run_as("ana", &["show", id(&paid)]).await.ok().contains("⟨U+009B⟩2J⟨U+202E⟩"));
    assert_eq!(
        serde_json::from_str::<Value>(&gate.run_as("ana", &["show", id(&paid), "--json"]).await.ok()).unwrap(),
        paid
    );
    let wrong_digest = returned["digest"].as_str().unwrap();
    assert!(
        gate.run_as("ana", &["approve", id(&paid), "--key", "ana.pem", "--digest", wrong_digest])
            .await
            .error()
            .contains("nothing was signed")
    );
    assert!(gate.run_as("ana", &["approve", id(&paid), "--key", "ana.pem"]).await.ok().contains("1 of 2 ana"));
    assert!(gate.run_as("ben", &["approve", id(&paid), "--key", "ana.pem"]).await.error().contains("vote.key"));
    assert!(
        gate.run_as("olga", &["resume", id(&paid), "--reason", "why not"]).await.ok().contains("awaiting_approval")
    );

    gate.run_as("ana", &["reject", id(&returned), "--key", "ana.pem", "--revise", "--note", "less"]).await.ok();
    assert_is(&agent.now(&returned).await, "returned", "approval.revise");
    gate.run_as("olga", &["cancel", id(&cancelled), "--reason", "stale"]).await.ok();
    assert_is(&agent.now(&cancelled).await, "cancelled", "action.cancelled");
    let shell = Project::clone(&gate).with_variable("KEYTURN_KEY", "ana.pem");
    shell.run(&["reject", id(&paid), "--url", &gate.url, "--token", "token-ana"]).await.ok();
    assert_is(&agent.now(&paid).await, "rejected", "approval.rejected");
}

#[tokio::test]
async fn show_waits_for_an_action_to_end() {
    let gate = Gate::start().await;
    let call = json!({"tool": "refund", "arguments": {"order": "A", "amount": 250}, "expires_in": 1});
    let action = gate.agent().propose(&call).await;
    let shown = gate.run_as("support", &["show", id(&action), "--wait", "60", "--json"]).await.ok();
    assert_is(&serde_json::from_str(&shown).unwrap(), "expired", "action.expired");
}

#[tokio::test]
async fn a_database_that_cannot_be_reached_is_named_without_its_password() {
    let project = Project::with_closed_tool().on_sqlite();
    let address = project.tool.url.replace("http://", "");
    for (url, expected) in [
        (format!("postgres://gate:hunter2@{address}/gate"), format!("postgres://{address}/gate cannot be used")),
        (format!("postgres://{address}/hunter2@{address}/gate"), "percent-encoded".to_owned()),
    ] {
        let error = project.clone().with_variable("KEYTURN_DATABASE", url).run(&["serve"]).await.error();
        assert!(error.contains(&expected) && !error.contains("hunter2"), "{error}");
    }
}
