//! Several nodes on one PostgreSQL database.

use futures_util::future::join_all;
use keyturn_base::time::Time;

use crate::support::*;

/// All start at the same moment, on a database with no tables and a folder with no key.
async fn cluster(prepare: impl FnOnce(&Project) -> &Project) -> [Gate; 3] {
    let project = Project::new();
    assert!(project.is_on_postgres(), "set KEYTURN_TEST_POSTGRES");
    prepare(&project);
    join_all([(); 3].map(|()| project.clone().serve())).await.try_into().ok().unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn any_node_takes_any_step_and_wakes_the_waiters_of_the_others() {
    let [a, b, c] = cluster(|project| project).await;
    let (action, agent) = (a.agent().refund("A", 250).await, a.agent());
    let vote_everywhere = async {
        b.by("ana").approve(&action).await;
        join_all([&b, &c, &b, &c].map(async |node| node.by("ben").approve(&action).await)).await;
    };
    let (done, ()) = tokio::join!(agent.at_rest(&action), vote_everywhere);
    assert_is(&done, "succeeded", "effect.done");
    assert_eq!(a.tool.calls().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn one_key_sent_to_every_node_at_once_is_one_action() {
    let nodes = cluster(|project| project).await;
    let body = json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}});
    let replies = join_all(nodes.iter().cycle().take(12).map(async |node| node.agent().submit("k", &body).await)).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1);
    replies.iter().for_each(|reply| assert_is(&reply.json(), "succeeded", "effect.done"));
    assert_eq!(nodes[0].tool.calls().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn two_nodes_that_recover_the_same_action_make_one_attempt() {
    let [a, b, c] = cluster(|project| project.set("tools.refund", "idempotent_for = \"1h\"\ntimeout = \"5s\"")).await;
    a.tool.will([Move::Hold { acts: false }]);
    let action = a.agent().start_refund("A", 5).await;
    a.tool.await_calls(1).await;
    a.kill().await;
    for node in [&b, &c] {
        assert_is(&node.agent().at_rest(&action).await, "succeeded", "effect.done");
    }
    assert_eq!(b.tool.calls().len(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn a_node_that_starts_leaves_the_calls_of_the_others_alone() {
    let [a, b, _] = cluster(|project| project.edit("readback =", "# readback =")).await;
    a.tool.will([Move::Hold { acts: true }]);
    let action = a.agent().start_refund("A", 5).await;
    a.tool.await_calls(1).await;
    let b = b.restart().await;
    assert_is(&b.by("olga").command(&action, "resume").await.with(200), "executing", "effect.pending");
    a.tool.release();
    assert_is(&b.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn budgets_and_once_per_hold_across_nodes() {
    let budget = "[budgets.all]\ntools = [\"refund\"]\nlimit = 70\nper = \"tenant\"";
    let nodes =
        cluster(|project| project.add_to_config(budget).set("tools.refund", "once_per = \"{args.order}\"")).await;
    let race = async |orders: usize| {
        let refund = async |(index, node): (usize, &Gate)| {
            node.by(["support", "other"][index % 2]).refund(&format!("{orders}-{}", index % orders), 10).await
        };
        let actions = join_all(nodes.iter().cycle().take(60).enumerate().map(refund)).await;
        actions.iter().filter(|action| action["state"] == "succeeded").count()
    };
    assert_eq!((race(3).await, race(60).await), (3, 4));
    assert_eq!(nodes[0].tool.calls().len(), 7);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn a_kill_switch_set_on_one_node_stops_all_and_lists_what_was_armed_before() {
    let [a, b, c] = cluster(|project| project).await;
    a.tool.will(vec![Move::Hold { acts: true }; 200]);
    let submit_until_blocked = async |node: &Gate| {
        let mut armed = Vec::new();
        loop {
            let action = node.agent().start_refund("A", 5).await;
            if action["code"] == "brake.engaged" {
                return armed;
            }
            armed.push(action["id"].clone());
        }
    };
    let brake = async {
        a.tool.await_calls(10).await;
        a.by("olga").post("/v1/brakes", &json!({"outcome": "BLOCK", "reason": "stop"})).await.with(201)
    };
    let (armed, brake) = tokio::join!(join_all([&b, &c, &b, &c].map(submit_until_blocked)), brake);
    assert!(armed.concat().iter().all(|id| brake["in_flight"].as_array().unwrap().contains(id)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn a_fence_passes_once_among_all_nodes() {
    let nodes = cluster(|project| project).await;
    nodes[0].tool.will([Move::Hold { acts: true }]);
    nodes[0].agent().start_refund("A", 5).await;
    nodes[0].tool.await_calls(1).await;
    let check = async |node: &Gate| {
        let request = node.agent().anonymous(reqwest::Method::GET, "/v1/fences/check?tool=refund");
        let request = request.header("keyturn-fence", node.tool.calls()[0].header("keyturn-fence"));
        Reply::to(request.header("x-forwarded-method", "POST").header("x-forwarded-uri", "/refunds")).await.status
    };
    let mut statuses = join_all(nodes.iter().cycle().take(6).map(check)).await;
    statuses.sort_unstable();
    assert_eq!(statuses, [204, 403, 403, 403, 403, 403]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn a_node_that_missed_a_reload_decides_nothing_and_rolls_nothing_back() {
    const FORBID: &str = "@id(\"frozen\") forbid (principal, action == Action::\"refund\", resource);";
    let current = Gate::start().await;
    let stale = current.elsewhere().serve().await;
    let action = stale.agent().refund("disputed", 5).await;
    current.add_rule(FORBID);
    current.reload().await;

    assert!(stale.try_reload().await.contains("another config has taken the place"));
    let stale = stale.restart().await;
    let body = json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}});
    stale.agent().get("/readyz").await.assert_problem(503, "gate.stale");
    stale.agent().submit("k", &body).await.assert_problem(503, "gate.stale");
    stale.by("ben").vote(&action, "approve", "").await.assert_problem(503, "gate.stale");
    current.agent().get("/readyz").await.with(200);

    stale.add_rule(FORBID);
    stale.reload().await;
    assert_is(&stale.agent().once(&action, "state", "blocked").await, "blocked", "policy.denied");
    assert_is(&current.agent().submit("k", &body).await.with(201), "blocked", "policy.denied");

    // Going back on purpose: the old policy, saved anew.
    stale.write("policy.cedar", stale.read("policy.cedar").replace(&format!("\n{FORBID}\n"), "").as_str());
    stale.reload().await;
    assert_is(&stale.agent().refund("A", 5).await, "succeeded", "effect.done");
    current.agent().get("/readyz").await.assert_problem(503, "gate.stale");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn a_node_with_another_signing_key_is_refused() {
    let gate = Gate::start().await;
    let impostor = gate.elsewhere();
    impostor.write("gate.pem", &key_of("impostor").to_pem().unwrap());
    assert!(impostor.run(&["serve"]).await.error().contains("it is not this database's"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and libfaketime"]
async fn a_node_whose_clock_is_wrong_keeps_the_databases_time() {
    let right = Gate::start().await;
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketime.so.1", std::env::consts::ARCH);
    assert!(std::path::Path::new(&library).exists());
    let wrong = right.elsewhere().with_variable("LD_PRELOAD", library).with_variable("FAKETIME", "+2d");
    let wrong = wrong.with_variable("FAKETIME_DONT_FAKE_MONOTONIC", "1").serve().await;
    let created = |action: &Value| action["created_at"].as_str().unwrap().parse::<Time>().unwrap();
    let (first, second) = (right.agent().refund("disputed", 5).await, wrong.agent().refund("A", 5).await);
    assert!(created(&second).since(created(&first)).as_secs() < 24 * 3600);
    wrong.by("ben").approve(&first).await;
    assert_is(&wrong.agent().at_rest(&first).await, "succeeded", "effect.done");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn a_node_that_wakes_with_an_answer_ends_the_doubt_that_another_declared() {
    let [a, b, _] = cluster(|it| it.edit("readback =", "# readback =").set("tools.refund", "timeout = \"3s\"")).await;
    a.tool.will([Move::Hold { acts: true }]);
    let action = a.agent().start_refund("A", 5).await;
    a.tool.await_calls(1).await;
    a.signal("STOP").await;
    a.tool.release();
    assert_is(&b.agent().at_rest(&action).await, "in_doubt", "effect.unknown");
    a.signal("CONT").await;
    assert_eq!(b.agent().once(&action, "state", "succeeded").await["result"]["status"], 201);
}
