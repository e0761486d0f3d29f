//! Faults around the gate: a store that refuses a write, a limit on file size, a wrong clock, a tool that is down.

use futures_util::future::join_all;

use crate::containment::budgets::budget;
use crate::support::*;

/// Makes the database refuse a kind of write to a table.
async fn refuse(gate: &Gate, write: &str, table: &str) {
    let trigger = if gate.is_on_postgres() {
        format!(
            "CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN RAISE EXCEPTION ''refused''; END' LANGUAGE plpgsql; \
             CREATE TRIGGER refusing BEFORE {write} ON {table} FOR EACH ROW EXECUTE FUNCTION refuse()"
        )
    } else {
        format!("CREATE TRIGGER refusing BEFORE {write} ON {table} BEGIN SELECT RAISE(FAIL, 'refused'); END")
    };
    gate.sql(&format!("{trigger}; UPDATE gate SET value = value")).await;
}

async fn relent(gate: &Gate, table: &str) {
    let place = if gate.is_on_postgres() { format!(" ON {table}") } else { String::new() };
    gate.sql(&format!("DROP TRIGGER refusing{place}; UPDATE gate SET value = value")).await;
}

#[tokio::test]
async fn a_delivery_that_the_store_refuses_does_not_swallow_the_next_call() {
    let gate = Gate::start().await;
    let call = || crate::doors::mcp::call("refund", json!({"order": "A", "amount": 5}));
    refuse(&gate, "DELETE", "shared_state").await;
    crate::doors::mcp::result(&gate.agent(), call()).await;
    gate.await_log(0, "the store failed").await;
    relent(&gate, "shared_state").await;
    crate::doors::mcp::result(&gate.agent(), call()).await;
    assert_eq!(gate.tool.calls().len(), 2);
}

#[tokio::test]
async fn a_refusals_entry_reaches_the_ledger_once_the_store_takes_it() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 5).await;
    refuse(&gate, "INSERT", "ledger_queue").await;
    gate.by("olga").vote(&action, "approve", "").await.assert_problem(400, "vote.malformed");
    gate.await_log(0, "the store failed").await;
    relent(&gate, "ledger_queue").await;
    eventually("the entry", async || crate::evidence::ledger::entries(&gate, "request.refused").await.pop()).await;
}

#[tokio::test]
async fn exports_beside_a_busy_gate_lose_no_entry() {
    let gate = Gate::start().await;
    let refunds = async {
        for n in 0..60 {
            gate.agent().refund(&format!("A-{n}"), 5).await;
        }
    };
    let exports = (0..3).map(async |n| {
        for _ in 0..4 {
            gate.run(&["export", "--out", &format!("{n}.bundle")]).await.ok();
        }
    });
    tokio::join!(refunds, join_all(exports));
    assert_eq!(gate.audit(&[]).await["records"], 60);
}

#[tokio::test]
async fn a_public_url_that_names_a_route_is_refused_and_one_below_a_route_is_served() {
    for path in ["/inbox", "/mcp/", "/metrics"] {
        let project = Project::new();
        project.edit("listen", &format!("public_url = \"https://example.com{path}\"\nlisten"));
        assert!(project.run(&["check"]).await.error().contains("is a route of the gate's"), "{path}");
    }
    for path in ["/v1/actions", "/inbox/keys", "/healthz", "/tools/inbox"] {
        let gate =
            Gate::start_with(|it| it.edit("listen", &format!("public_url = \"https://example.com{path}\"\nlisten")))
                .await;
        assert_eq!(gate.agent().get(&format!("{path}/v1/me")).await.with(200)["name"], "support");
    }
}

#[tokio::test]
async fn a_limit_on_file_size_is_a_full_disk_and_that_fills_no_log() {
    let gate = Project::new().serve_with_limit("-f 1200").await;
    let body = |n: u32| {
        json!({"tool": "lookup", "arguments": {"order": "A", "pad": n.to_string().repeat(20_000)}}).to_string()
    };
    let mut refused = 0;
    for n in 0..200 {
        refused += u32::from(gate.agent().submit_text(&n.to_string(), 0, body(n)).await.status == 503);
    }
    assert!(refused > 100, "{refused}");
    assert_eq!(gate.agent().get("/healthz").await.status, 200);
    assert!((1..refused as usize / 4).contains(&gate.log().lines().count()), "{}", gate.log());
}

#[tokio::test]
async fn a_charge_from_a_clock_that_was_a_year_ahead_shuts_no_budget() {
    let gate =
        Gate::start_with(|it| it.add_to_config(&format!("{}\nresets = \"@daily\"", budget("10", "tenant")))).await;
    gate.agent().refund("A", 10).await;
    for (days, code) in [(0, "budget.exceeded"), (1, "budget.exceeded"), (365, "effect.done")] {
        let opened_at = keyturn_store::now() + std::time::Duration::from_secs(days * 86_400);
        let entry = json!({"spent": "10", "opened_at": opened_at});
        gate.sql(&format!("UPDATE shared_state SET value = '{entry}' WHERE key LIKE 'spent/%'")).await;
        assert_eq!(gate.agent().refund(&format!("B-{days}"), 10).await["code"], code, "{days}");
    }
}

#[tokio::test]
async fn a_tool_that_is_down_is_logged_and_not_at_every_try() {
    let project = Project::with_closed_tool();
    project.set("tools.refund", "retry_for = \"1s\"");
    let gate = project.serve().await;
    let action = gate.agent().refund("private-order", 5).await;
    assert_is(&action, "failed", "tool.unreachable");
    let log = gate.await_log(0, "a call to a tool failed").await;
    let tries = gate.agent().recorded(&action, "tool.answered").await.len();
    assert!(
        log.contains("refund") && !log.contains("private-order") && log.matches("a call to a tool").count() < tries
    );
}
