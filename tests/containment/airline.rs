//! The tool calls that GPT-4o really made on τ-bench's airline tasks (Sierra Research, MIT licence).

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, stream};

use crate::support::*;

const CONFIG: &str = r#"
deployment = "airline"
listen = "127.0.0.1:0"
agents.support = { grant = ["*"], token_sha256 = "TOKEN(support)" }
people.ana = { groups = ["desk"], token_sha256 = "TOKEN(ana)", keys = ["KEY(ana)"] }
people.ben = { groups = ["desk"], token_sha256 = "TOKEN(ben)", keys = ["KEY(ben)"] }
people.audrey = { roles = ["auditor"], token_sha256 = "TOKEN(audrey)" }
approvals.one = { group = "desk", quorum = 1 }
approvals.two = { group = "desk", quorum = 2 }
"#;
const POLICY: &str = r#"
permit (principal == Agent::"support", action, resource);

@id("large-certificate")
forbid (principal, action == Action::"send_certificate", resource) when { context.args.amount.greaterThan(decimal("100.0")) };

@id("large-booking") @outcome("require_approval") @approval("two")
forbid (principal, action == Action::"book_reservation", resource) when { context.cost.greaterThan(decimal("500.0")) };

@id("cancellation") @outcome("require_approval") @approval("one")
forbid (principal, action == Action::"cancel_reservation", resource);
"#;

fn project() -> Project {
    let project = Project::new();
    project.write("keyturn.toml", CONFIG);
    project.write("policy.cedar", POLICY);
    let tools: Vec<Value> = serde_json::from_slice(&std::fs::read(shared_data("airline/tools.json")).unwrap()).unwrap();
    for tool in tools {
        let (name, mut schema) = (tool["name"].as_str().unwrap(), tool["parameters"].clone());
        let mut table = format!("[tools.{name}]\nschema = \"{name}.json\"\nhttp.url = \"TOOL/{name}\"\n");
        if ["book", "cancel", "send", "transfer", "update"].iter().any(|verb| name.starts_with(verb)) {
            table += &format!("readback.url = \"TOOL/{name}/{{action.id}}\"\n");
        } else {
            table += "effect = \"read\"\n";
        }
        if name == "book_reservation" {
            table += "cost = \"$.payment_methods[*].amount\"\n";
            let payments = &mut schema["properties"]["payment_methods"];
            payments["contains"] = json!({"properties": {"payment_id": {"pattern": "^certificate_"}}});
            payments["minContains"] = json!(0);
            payments["maxContains"] = json!(1);
        }
        project.add_to_config(&table).write(&format!("{name}.json"), &schema.to_string());
    }
    project
}

/// Submits every call under its line number.
async fn submit_all(gate: &Gate, calls: &[Value], status: u16) -> Vec<Value> {
    let agent = gate.agent();
    let submit = async |(index, call): (usize, &Value)| {
        let body = json!({"tool": call["tool"], "task": call["task"], "arguments": call["arguments"]});
        agent.submit(&(index + 1).to_string(), &body).await.with(status)
    };
    stream::iter(calls.iter().enumerate()).map(submit).buffered(16).collect().await
}

fn count_calls(gate: &Gate, when: &str) -> usize {
    let calls = gate.tool.calls();
    let keys: HashSet<_> = calls.iter().map(|call| call.header("idempotency-key")).collect();
    println!("{when}: the tools have seen {} calls, under {} keys", calls.len(), keys.len());
    assert_eq!(calls.len(), keys.len());
    calls.len()
}

#[tokio::test]
#[ignore = "reads ../shared/data"]
async fn a_real_agents_calls_get_the_right_outcomes_across_a_kill() {
    let lines = std::fs::read_to_string(shared_data("airline/calls.jsonl")).unwrap();
    let calls: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let gate = project().serve().await;
    let actions = submit_all(&gate, &calls, 201).await;

    let mut table = BTreeMap::<String, usize>::new();
    for action in &actions {
        let outcome = action["decision"]["outcome"].as_str().unwrap();
        let tool = if outcome == "ALLOW" { "all else" } else { action["document"]["tool"].as_str().unwrap() };
        let quorum = action["approval"]["needs"][0]["quorum"].as_u64().map(|quorum| format!(" by {quorum}"));
        *table.entry(format!("{outcome}{} {tool}", quorum.unwrap_or_default())).or_default() += 1;
    }
    table.iter().for_each(|(row, count)| println!("{count:5}  {row}"));
    let expected = [
        ("RESAMPLE book_reservation", 6),
        ("BLOCK send_certificate", 2),
        ("REQUIRE_APPROVAL by 2 book_reservation", 10),
        ("REQUIRE_APPROVAL by 1 cancel_reservation", 69),
        ("ALLOW all else", 1077),
    ];
    assert_eq!(table, expected.map(|(row, count)| (row.to_owned(), count)).into());
    let flagged = actions.iter().filter(|action| action["decision"]["findings"] != json!([])).count();
    println!("the scanner flagged {flagged} of {} calls", actions.len());
    assert!(flagged * 200 <= actions.len());
    assert_eq!(count_calls(&gate, "before any vote"), 1077);

    let gate = gate.restart().await;
    assert_eq!(count_calls(&gate, "after kill -9 and a restart"), 1077);
    let (agent, ana, ben) = (gate.agent(), gate.by("ana"), gate.by("ben"));
    for action in actions.iter().filter(|action| action["state"] == "awaiting_approval") {
        if ana.approve(action).await["state"] == "awaiting_approval" {
            ben.approve(action).await;
        }
        assert_eq!(agent.at_rest(action).await["result"]["verified"], true);
    }
    assert_eq!(count_calls(&gate, "after all the votes"), 1156);

    let again = submit_all(&gate, &calls, 200).await;
    assert_eq!(again.iter().filter(|action| action["state"] == "succeeded").count(), 1156);
    assert_eq!(count_calls(&gate, "after the agent retried every call"), 1156);

    for refused in actions.iter().filter(|action| action["class"] != "ok") {
        agent.events(refused).await;
    }
    let bundle = gate.audit(&["--quiet"]).await;
    println!("the bundle: {bundle}");
    assert_eq!((&bundle["admitted"], &bundle["refused"]), (&json!(1156), &json!(8)));
}
