//! `keyturn verify`, against the Provetrail project's own vectors and its own verifier.

use keyturn_base::keys::from_base64url;
use tokio::process::Command;

use crate::support::*;

const KINDS: [&str; 6] = ["record", "bundle", "checkpoint", "event-proof", "consistency", "events"];

#[tokio::test]
#[ignore = "reads ../shared/data"]
async fn every_conformance_vector_gets_its_exact_verdict() {
    let mut count = 0;
    for suite in ["structural", "crypto"].map(|suite| shared_data("provetrail").join(suite)) {
        let manifest: Value = serde_json::from_slice(&std::fs::read(suite.join("manifest.json")).unwrap()).unwrap();
        for vector in manifest["vectors"].as_array().unwrap() {
            let kind = match vector["kind"].as_str() {
                None => "events",
                Some("event_proof") => "event-proof",
                Some(kind @ ("checkpoint" | "consistency")) => kind,
                Some(_) => "record",
            };
            let mut command = keyturn(&suite);
            command.args(["verify", "--kind", kind]);
            for key in manifest["keyring"].as_array().into_iter().flatten() {
                command.arg(format!(
                    "--key={}={}",
                    key["key_id"].as_str().unwrap(),
                    key["public_key_hex"].as_str().unwrap()
                ));
            }
            let files = vector["events"].as_array().into_iter().flatten().chain(vector.get("artifact"));
            let output = Output::of(command.args(files.map(|file| file.as_str().unwrap()))).await;
            let verdict = (output.code != 0).then(|| (output.code, output.out.split(' ').next().unwrap()));
            assert_eq!(
                verdict,
                vector["failure_code"].as_str().map(|code| (1, code)),
                "{}: {}",
                vector["id"],
                output.out
            );
            count += 1;
        }
    }
    assert_eq!(count, 65);
}

#[tokio::test]
#[ignore = "needs Python with PyPI's provetrail"]
async fn the_published_verifier_accepts_a_record_of_every_final_state() {
    let gate = Gate::start_with(|it| {
        it.add_to_config("[routes.later]").add_rule(
            r#"@outcome("defer") @route("later") forbid (principal, action == Action::"refund", resource) when { context.args.order == "later" };"#,
        )
    })
    .await;
    let agent = gate.agent();
    gate.tool.will([Move::Decline(400)]);
    let mut actions = Vec::new();
    for (order, amount) in
        [("failed", 5), ("A", 250), ("B", 250), ("C", 250), ("later", 5), ("returned", 0), ("blocked", 9000)]
    {
        actions.push(agent.refund(order, amount).await);
    }
    gate.by("ana").approve(&actions[1]).await;
    gate.by("ben").approve(&actions[1]).await;
    gate.by("ana").vote(&actions[2], "reject", "nein – €").await.with(200);
    agent.command(&actions[3], "cancel").await.with(200);
    gate.by("olga").command(&actions[4], "resume").await.with(200);
    actions.push(
        agent.propose(&json!({"tool": "refund", "arguments": {"order": "D", "amount": 250}, "expires_in": 0.1})).await,
    );

    let jwks = agent.get("/.well-known/jwks.json").await.with(200);
    let key = hex::encode(from_base64url(jwks["keys"][0]["x"].as_str().unwrap()).unwrap());
    let mut states = Vec::new();
    for action in &actions {
        states.push(agent.at_rest(action).await["state"].clone());
        gate.download("support", &format!("/v1/actions/{}/record", id(action)), "record").await;
        Output::of(Command::new("python3").args(["-m", "provetrail"]).arg(gate.path("record")).arg(&key)).await.ok();
    }
    assert_eq!(
        states,
        ["failed", "succeeded", "rejected", "cancelled", "superseded", "returned", "blocked", "expired"]
    );
}

#[tokio::test]
async fn a_missing_file_and_a_folder_are_unreadable() {
    let project = Project::new();
    for kind in KINDS {
        for file in ["missing", "."] {
            let output = project.run(&["verify", "--kind", kind, file]).await;
            assert_eq!((output.code, output.out.split(' ').next()), (1, Some("keyturn.unreadable")), "{kind} {file}");
        }
    }
}

#[tokio::test]
async fn hostile_files_are_refused_with_a_code() {
    let project = Project::new();
    let lying = [&[0x5b][..], &[0x7f; 8]].concat();
    for bytes in [
        Vec::new(),
        vec![0x81; 1 << 20],
        vec![0xc1; 1 << 20],
        [&[0x9b][..], &[0xff; 8]].concat(),
        lying,
        vec![0; 17 << 20],
    ] {
        std::fs::write(project.path("hostile"), bytes).unwrap();
        for kind in KINDS {
            let output = project.run(&["verify", "--kind", kind, "hostile", "--key", &"1".repeat(64)]).await;
            let code = output.out.split(' ').next().unwrap();
            assert!(
                output.code == 1 && ["record.", "keyturn.", "sign.", "enc."].iter().any(|it| code.starts_with(it)),
                "{kind}: {}",
                output.out
            );
        }
    }
}
