//! The fence check, by itself and behind real nginx.

use reqwest::Method;

use crate::support::*;

async fn check(gate: &Gate, fence: &str, [tool, method, uri]: [&str; 3]) -> Reply {
    let request =
        gate.agent().anonymous(Method::GET, &format!("/v1/fences/check?tool={tool}")).header("Keyturn-Fence", fence);
    Reply::to(request.header("X-Forwarded-Method", method).header("X-Forwarded-Uri", uri)).await
}

#[tokio::test]
async fn a_live_fence_passes_once_and_only_for_its_own_request() {
    let gate = Gate::start().await;
    let own = ["ref*", "POST", "/refunds"];
    gate.agent().refund("A", 5).await;
    gate.tool.will([Move::Hold { acts: true }]);
    gate.agent().start_refund("B", 5).await;
    gate.tool.await_calls(2).await;
    let [ended, live] = gate.tool.calls().try_into().unwrap();
    let live = live.header("keyturn-fence");
    for other in [
        ["lookup", "POST", "/refunds"],
        ["", "POST", "/refunds"],
        ["*", "PUT", "/refunds"],
        ["*", "POST", "/refunds?all=1"],
    ] {
        let refused = check(&gate, live, other).await;
        assert_eq!(refused.status, 403, "{other:?}");
        refused.assert_problem(403, "fence.invalid");
    }
    for fence in ["", ended.header("keyturn-fence"), &live.replacen(".ey", ".eY", 1)] {
        check(&gate, fence, own).await.assert_problem(403, "fence.invalid");
    }
    let replies = futures_util::future::join_all([(); 4].map(|()| check(&gate, live, own))).await;
    let mut statuses: Vec<_> = replies.iter().map(|reply| reply.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [204, 403, 403, 403]);
}

#[tokio::test]
async fn a_gate_that_is_stopping_checks_the_fences_of_its_last_calls_and_takes_nothing_else() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Hold { acts: true }]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    gate.signal("TERM").await;
    let me = async || gate.agent().request(Method::GET, "/v1/me").send().await.ok().filter(|it| it.status() == 503);
    eventually("a refusal", me).await;
    let own = ["refund", "POST", "/refunds"];
    assert_eq!(check(&gate, gate.tool.calls()[0].header("keyturn-fence"), own).await.status, 204);
    gate.tool.release();
    let gate = gate.exited().await.serve().await;
    assert_is(&gate.agent().now(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn nginx_passes_the_gates_call_and_neither_a_direct_one_nor_a_replay() {
    let gate = Gate::start().await;
    // Held but not listened on, so that nothing else takes the port before nginx does.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.set_reuseaddr(true).unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = reserved.local_addr().unwrap().to_string();
    let example = include_str!("../../examples/nginx/nginx.conf").replace("127.0.0.1:9001", &address);
    let example = example.replace("http://127.0.0.1:9000", &gate.tool.url).replace("http://127.0.0.1:8470", &gate.url);
    gate.write("nginx.conf", &example.replace("error_log stderr;", "error_log stderr notice; master_process off;"));
    let _nginx = start_nginx(&gate).await;

    let proxy = format!("http://{address}");
    gate.write("keyturn.toml", &gate.read("keyturn.toml").replace(&gate.tool.url, &proxy));
    gate.reload().await;
    assert_eq!(gate.agent().refund("A", 5).await["result"]["verified"], true);
    gate.tool.will([Move::Hold { acts: true }]);
    gate.agent().start_refund("B", 5).await;
    gate.tool.await_calls(2).await;

    let direct = || Client::new(&proxy, "", "").anonymous(Method::POST, "/refunds").body("{}");
    assert_eq!(Reply::to(direct()).await.status, 403);
    for call in gate.tool.calls() {
        assert_eq!(Reply::to(direct().header("Keyturn-Fence", call.header("keyturn-fence"))).await.status, 403);
    }
    assert_eq!(gate.tool.calls().len(), 2);
}
