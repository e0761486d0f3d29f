//! Who is shown what.

use crate::support::*;

fn ids(actions: &[Value]) -> Vec<&str> {
    actions.iter().map(id).collect()
}

#[tokio::test]
async fn each_caller_sees_its_own_and_gets_404_for_the_rest() {
    let gate = Gate::start().await;
    let allowed = gate.agent().refund("A", 5).await;
    let large = gate.agent().refund("A", 250).await;
    let disputed = gate.by("other").refund("disputed", 5).await;
    let foreign = gate.by("foreign").refund("A", 5).await;
    let all = [foreign.clone(), disputed.clone(), large.clone(), allowed.clone()];
    for (name, visible) in [
        ("support", vec![&large, &allowed]),
        ("other", vec![&disputed]),
        ("foreign", vec![&foreign]),
        ("ana", vec![&large]),
        ("ben", vec![&disputed, &large]),
        ("dana", vec![&disputed, &large, &allowed]),
        ("olga", vec![&disputed, &large, &allowed]),
        ("audrey", vec![&disputed, &large, &allowed]),
        ("nobody", vec![]),
        ("zed", vec![&foreign]),
    ] {
        let (client, visible) = (gate.by(name), visible.into_iter().map(id).collect::<Vec<_>>());
        assert_eq!(ids(&client.list("").await), visible, "{name}");
        for action in &all {
            let is_visible = visible.contains(&id(action));
            for route in ["", "/record", "/events"] {
                let status = client.get(&format!("/v1/actions/{}{route}", id(action))).await.status;
                assert_eq!(status, if is_visible { 200 } else { 404 }, "{name} {route}");
            }
            if !is_visible {
                client.command(action, "cancel").await.assert_problem(404, "action.unknown");
                client.command(action, "resume").await.assert_problem(404, "action.unknown");
                client.vote(action, "approve", "").await.assert_problem(404, "action.unknown");
            }
        }
    }
}

#[tokio::test]
async fn a_list_filters_and_pages() {
    let gate = Gate::start().await;
    let mut made = Vec::new();
    for (task, amount) in [("a", 5), ("a", 250), ("b", 250), ("b", 9000), ("a", 5)] {
        made.push(
            gate.agent()
                .propose(&json!({"tool": "refund", "task": task, "arguments": {"order": "A", "amount": amount}}))
                .await,
        );
    }
    let olga = gate.by("olga");
    let time = made[2]["created_at"].as_str().unwrap();
    let by_time = |since: bool| {
        (0..5).rev().filter(|index| (made[*index]["created_at"].as_str().unwrap() >= time) == since).collect()
    };
    for (query, expected) in [
        ("state=&tool=&agent=&task=&since=&until=&limit=&cursor=", vec![4, 3, 2, 1, 0]),
        ("state=awaiting_approval&agent=support", vec![2, 1]),
        ("state=succeeded&task=a", vec![4, 0]),
        ("task=b&tool=refund", vec![3, 2]),
        ("tool=lookup", vec![]),
        ("agent=other", vec![]),
        (&format!("since={time}"), by_time(true)),
        (&format!("until={time}"), by_time(false)),
    ] {
        assert_eq!(
            ids(&olga.list(query).await),
            expected.iter().map(|index| id(&made[*index])).collect::<Vec<_>>(),
            "{query}"
        );
    }
    let first = olga.get("/v1/actions?limit=3").await.with(200);
    let second = olga.get(&format!("/v1/actions?limit=2&cursor={}", first["next"].as_str().unwrap())).await.with(200);
    assert_eq!(
        (ids(second["items"].as_array().unwrap()), &second["next"]),
        (vec![id(&made[1]), id(&made[0])], &Value::Null)
    );
}

#[tokio::test]
async fn an_agent_is_shown_only_its_granted_tools() {
    let gate = Gate::start().await;
    let tools = gate.by("other").get("/v1/tools").await.with(200);
    let [tool] = tools["items"].as_array().unwrap().as_slice() else { panic!("{tools}") };
    assert_eq!((&tool["name"], &tool["description"]), (&json!("refund"), &json!("Refund an order")));
    assert_eq!(tool["schema"]["required"], json!(["order", "amount"]));
    gate.by("olga").get("/v1/tools").await.assert_problem(403, "auth.forbidden");
    gate.by("olga")
        .submit("k", &json!({"tool": "refund", "arguments": {}}))
        .await
        .assert_problem(403, "auth.forbidden");
}

#[tokio::test]
async fn openapi_describes_the_routes_and_the_action_as_they_are() {
    let gate = Gate::start().await;
    let api = Reply::to(gate.agent().anonymous(reqwest::Method::GET, "/openapi.json")).await.with(200);
    let action = gate.agent().refund("A", 5).await;
    for (path, item) in api["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let request =
                gate.agent().anonymous(method.to_uppercase().parse().unwrap(), &path.replace("{id}", id(&action)));
            let is_open = operation["security"] == json!([{}]);
            assert!((Reply::to(request).await.status == 401) != is_open, "{method} {path}");
        }
    }
    let schema = json!({"$ref": "#/components/schemas/Action", "components": api["components"]});
    let schema = keyturn_policy::ArgumentSchema::new(schema).unwrap();
    for action in [action, gate.agent().refund("A", 250).await, gate.agent().refund("A", "x").await] {
        assert_eq!(schema.errors(&action), []);
    }
}
