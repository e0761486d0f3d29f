//! Whose due actions come first.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn one_tenants_backlog_of_expiries_does_not_delay_anothers() {
    let project = with_settable_clock(Project::new());
    project.set("agents.support", "max_pending = 1000\nrate_per_minute = 1000");
    project.add_to_config("[people.yan]\ntenant = \"elsewhere\"\ngroups = [\"finance\"]");
    let gate = project.serve().await;
    let agent = gate.agent();
    for _ in 0..8 {
        join_all((0..25).map(|_| agent.refund("A", 250))).await;
    }
    let last = gate.by("foreign").refund("A", 250).await;
    let project = gate.stop().await;
    project.write("clock", "+30d");

    let gate = project.serve().await;
    let expired = gate.by("foreign").at_rest(&last).await;
    assert_is(&expired, "expired", "action.expired");
    let all = async || Some(gate.agent().list("state=expired&limit=500").await).filter(|it| it.len() == 200);
    let is_earlier = |it: &&Value| it["updated_at"].as_str() < expired["updated_at"].as_str();
    assert!(eventually("the backlog's end", all).await.iter().filter(is_earlier).count() <= 16);
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_vote_that_waits_for_the_database_past_the_deadline_releases_nothing() {
    let (project, address) = (with_settable_clock(Project::new()), format!("127.0.0.1:{}", free_port()));
    project.add_to_config(&format!("[telemetry]\nmetrics_listen = \"{address}\""));
    let gate = project.serve().await;
    let action = gate.agent().refund("disputed", 5).await;
    let holder = gate.sqlite();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();

    // The writer waits for the lock with the first, so the next shows in its queue.
    let (scraper, mut votes) = (Client::new(&format!("http://{address}"), "", ""), Vec::new());
    eventually("a vote in the writer's queue", async || {
        let (ben, action) = (gate.by("ben"), action.clone());
        votes.push(tokio::spawn(async move { ben.vote(&action, "approve", "").await }));
        let metrics = Reply::to(scraper.anonymous(reqwest::Method::GET, "/metrics")).await.text();
        metrics.lines().find_map(|line| line.strip_prefix("keyturn_write_queue ")).filter(|it| *it != "0").map(drop)
    })
    .await;
    gate.write("clock", "+30d");
    drop(holder);

    join_all(votes).await;
    assert_is(&gate.agent().at_rest(&action).await, "expired", "action.expired");
    assert!(gate.tool.calls().is_empty());
}
