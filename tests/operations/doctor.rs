use crate::support::*;

pub async fn examine(project: &Project) -> (i32, Value) {
    let output = project.run(&["doctor", "--json"]).await;
    let report: Value = serde_json::from_str(&output.out).expect(&output.err);
    let statuses = report["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["name"].as_str().unwrap().to_owned(), it["status"].clone()));
    (output.code, statuses.collect())
}

#[tokio::test]
async fn the_doctor_passes_a_sound_gate_names_each_fault_and_calls_no_tool() {
    let project = Project::new();
    project.edit("127.0.0.1:0", &format!("127.0.0.1:{}", free_port()));
    let gate = project.serve().await;
    let (code, checks) = examine(&gate).await;
    assert!(code == 0 && checks.as_object().unwrap().values().all(|status| status == "ok"), "{checks}");

    let (other, closed) = (Gate::start().await, Tool::closed());
    gate.edit("listen", &format!("public_url = \"{}\"\nlisten", other.url)).edit("PAYMENTS_KEY", "UNSET");
    gate.add_to_config(&format!(
        "[email]\nsmtp = \"{}\"\nfrom = \"gate@example.com\"",
        closed.url.replace("http", "smtp")
    ));
    let (code, checks) = examine(&gate).await;
    assert!(
        code == 1 && ["public_url", "credentials.payments", "email"].iter().all(|name| checks[name] == "failed"),
        "{checks}"
    );
    std::fs::copy(other.path("gate.pem"), gate.path("gate.pem")).unwrap();
    assert_eq!(examine(&gate).await.1["database"], "failed");
    assert!(gate.tool.calls().is_empty() && gate.tool.readbacks().is_empty());
}

#[tokio::test]
async fn the_doctor_leaves_an_empty_database_to_the_first_gate() {
    let project = Project::new();
    project.write("keyturn.db", "");
    let (code, checks) = examine(&project).await;
    assert!(code == 0 && checks["database"] == "warning" && checks["signing_key"] == "warning", "{checks}");
    assert!(!project.path("gate.pem").exists());
    project.edit("deployment = \"test\"", "deployment = \"renamed\"");
    project.serve().await.agent().get("/readyz").await.with(200);
}
