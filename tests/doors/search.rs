//! Searching, by the API and the command line.

use crate::support::*;

async fn found(client: &Client, words: &str) -> Vec<String> {
    let request = client.request(reqwest::Method::GET, "/v1/actions").query(&[("q", words)]);
    let page = Reply::to(request).await.with(200);
    page["items"].as_array().unwrap().iter().map(|action| id(action).to_owned()).collect()
}

/// Copies of the newest action's row, which only a search's walk ever reads.
async fn bury_under_copies(gate: &Gate, count: u32) {
    gate.sql(&format!(
        "INSERT INTO actions (id, tenant, agent, task, tool, created_at, version, state, code, is_open, alarm, deadline, \
         body) WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {count}) \
         SELECT 'copy-' || n, tenant, agent, task, tool, created_at, version, state, code, 0, 0, deadline, \
         substr(body, 1, 1) FROM copies, actions WHERE seq = (SELECT max(seq) FROM actions); \
         INSERT INTO documents SELECT seq, (SELECT document FROM documents ORDER BY seq DESC LIMIT 1) FROM actions WHERE id LIKE 'copy-%'"
    ))
    .await;
}

#[tokio::test]
async fn any_word_of_the_arguments_the_summary_and_the_names_is_found() {
    let gate = Gate::start().await;
    let memo = format!("{}Zanzibar ΟΔΟΣΗΜΑ C:\\Temp say\"when\"\nÜbermorgen", "filler ".repeat(2000));
    let arguments = json!({"order": "A-1", "amount": 17, "lines": [{"memo": memo, "parcel": 3544790567247868102_u64}]});
    let agent = gate.agent();
    let wanted = agent.propose(&json!({"tool": "refund", "arguments": arguments, "task": "Ticket-88"})).await;
    agent.refund("B-2", 20).await;

    for words in [
        "zanzibar",
        "übermorgen ZANZI",
        "ΟΔΟΣ",
        "c:\\temp",
        "say\"when\"",
        "3544790567247868102",
        "ticket-88 support",
        "17 EUR",
        "Refund 17 EUR on order A-1",
        &id(&wanted)[..6],
        &id(&wanted).to_uppercase(),
        &format!("{} zanzibar", &id(&wanted)[..8]),
    ] {
        assert_eq!(found(&agent, words).await, [id(&wanted)], "{words}");
    }
    for words in ["zanzibar B-2", "keyturn.action", "parcel", "%", &id(&wanted)[1..]] {
        assert!(found(&agent, words).await.is_empty(), "{words}");
    }
    assert_eq!(found(&agent, "  ").await.len(), 2);
    agent.get(&format!("/v1/actions?q={}", "x".repeat(1001))).await.assert_problem(400, "request.invalid");
}

#[tokio::test]
async fn a_summarys_own_words_are_found_even_where_they_touch_a_value() {
    let summary = "summary = \"Reimburse €{args.amount} (ref{args.order})\"";
    let gate = Gate::start_with(|project| project.set("tools.refund", summary)).await;
    let action = gate.agent().refund("Q9", 17).await;
    for words in ["reimburse", "€17", "refq9", "Reimburse €17 (refQ9)"] {
        assert_eq!(found(&gate.agent(), words).await, [id(&action)], "{words}");
    }
}

#[tokio::test]
async fn a_search_finds_nothing_that_is_hidden_filtered_out_or_erased() {
    let gate = Gate::start().await;
    let (olga, action) = (gate.by("olga"), gate.agent().refund("Zanzibar", 17).await);
    for words in ["zanzibar", id(&action)] {
        assert_eq!(found(&olga, words).await, [id(&action)]);
        assert!(olga.list(&format!("q={words}&state=blocked")).await.is_empty());
        assert!(olga.list(&format!("q={words}&until=2020-01-01T00:00:00Z")).await.is_empty());
        for stranger in ["other", "ana", "zed"] {
            assert!(found(&gate.by(stranger), words).await.is_empty(), "{stranger}");
        }
    }
    olga.command(&action, "erase").await.with(200);
    assert!(found(&olga, "zanzibar").await.is_empty() && found(&olga, "17 EUR").await.is_empty());
    assert_eq!(found(&olga, id(&action)).await, [id(&action)]);
}

#[tokio::test]
async fn pages_of_a_search_hold_each_match_once() {
    let (gate, mut wanted) = (Gate::start().await, Vec::new());
    for number in 0..5 {
        wanted.insert(0, gate.agent().refund(&format!("lamp-{number}"), 5).await["id"].clone());
        gate.agent().refund(&format!("chair-{number}"), 5).await;
    }
    let (mut listed, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = gate.agent().get(&format!("/v1/actions?q=lamp&limit=2&cursor={after}")).await.with(200);
        listed.extend(page["items"].as_array().unwrap().iter().map(|action| action["id"].clone()));
        cursor = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(listed, wanted);
}

#[tokio::test]
async fn a_long_search_says_how_far_it_looked_and_the_command_goes_on() {
    let gate = Gate::start().await;
    let old = gate.agent().refund("Zanzibar", 17).await;
    gate.agent().refund("B-2", 20).await;
    bury_under_copies(&gate, 20_000).await;

    // An amount may be computed, so each document is parsed.
    let page = gate.by("olga").get("/v1/actions?q=17").await.with(200);
    assert_eq!(page["items"], json!([]));
    assert!(page["next"].is_string() && page["looked_back_to"].is_string(), "{page}");
    assert_eq!(found(&gate.by("olga"), &id(&old)[..8]).await, [id(&old)]);

    let printed = gate.run_as("olga", &["list", "--search", "17 eur", "--json"]).await.ok();
    let page: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(page, json!({"items": [gate.agent().now(&old).await], "next": null}));
}
