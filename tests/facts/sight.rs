//! Who sees a fact, and what is left of it after an erasure.

use keyturn_base::digest::Digest;

use super::shop::{approve_twice, show_order, with_orders};
use crate::containment::budgets::{balances, budget};
use crate::doors::inbox::Browser;
use crate::support::*;

const CUSTOMER: &str = "kim-4471";

fn find(bytes: &[u8], sought: &[u8]) -> Option<usize> {
    bytes.windows(sought.len()).position(|it| it == sought)
}

#[tokio::test]
async fn people_see_the_facts_and_an_agent_never_does() {
    let summary = "summary = \"Repay {facts.order.customer} {args.amount}\"";
    let gate = Gate::start_with(|it| with_orders(it).set("tools.refund", summary)).await;
    show_order(&gate, "A", 300.0);
    let (agent, action) = (gate.agent(), gate.agent().refund("A", 250).await);
    let browser = Browser::signed_in(&gate, "ana").await;
    for page in [format!("/inbox/actions/{}", id(&action)), format!("/inbox/review?ids={}", id(&action))] {
        let page = browser.get(&page).await.text();
        assert!(
            ["Looked up by the gate", "Left to refund", CUSTOMER].iter().all(|words| page.contains(words)),
            "{page}"
        );
    }
    assert_eq!(approve_twice(&gate, &action).await["facts"]["order"]["customer"], CUSTOMER);

    let own = |route: &str| format!("/v1/actions/{}{route}", id(&action));
    for path in [own(""), own("/events"), own("/record"), "/v1/actions".to_owned()] {
        assert!(!agent.get(&path).await.text().contains(CUSTOMER), "{path}");
    }
    assert_eq!((agent.list("q=kim").await.len(), agent.list("q=repay").await.len()), (0, 1));
    // With the document's salt alone, a guess at the facts confirms nothing.
    let guess = Digest::of_json(&json!({"order": {"refundable": 300, "customer": CUSTOMER}}));
    let salted = Digest::of(format!("{}{guess}", action["document"]["salt"].as_str().unwrap()));
    let events = agent.get(&own("/events")).await.text();
    assert!(events.contains("facts.found") && [guess, salted].iter().all(|hash| !events.contains(&hash.to_string())));
}

#[tokio::test]
async fn a_bundle_proves_the_facts_and_an_erasure_takes_them_wherever_they_went() {
    let project = Project::new();
    with_orders(&project).add_to_config(&budget("900", "{facts.order.customer}"));
    project.add_to_config("[tools.refund.remember]\nrepaid = \"{facts.order.customer}\"");
    let message = r#"@outcome("require_approval") @approval("finance") @message("It is for {facts.order.customer}.")
        forbid (principal, action == Action::"refund", resource);"#;
    let gate = project.add_rule(message).clone().serve().await;
    show_order(&gate, "A", 300.0);
    let action = gate.agent().refund("A", 250).await;
    approve_twice(&gate, &action).await;
    assert_eq!(balances(&gate).await[0]["value"], CUSTOMER);

    assert_eq!(gate.audit(&[]).await["ok"], true);
    let bundle = std::fs::read(gate.path("all.bundle")).unwrap();
    let at = find(&bundle, CUSTOMER.as_bytes()).unwrap();
    std::fs::write(gate.path("forged.bundle"), [&bundle[..at], b"l", &bundle[at + 1..]].concat()).unwrap();
    assert_eq!(gate.verify("bundle", &["forged.bundle"]).await["code"], "keyturn.facts_mismatch");

    assert!(gate.run(&["erase", "--matching", CUSTOMER]).await.ok().contains(id(&action)));
    assert!(gate.by("olga").now(&action).await.get("facts").is_none());
    let balance = &balances(&gate).await[0];
    assert_eq!((&balance["spent"], balance.get("value")), (&json!(250), None));
    let shared = gate
        .blobs(&format!(
            "SELECT {} FROM shared_state",
            if gate.is_on_postgres() { "convert_to(key || value, 'UTF8')" } else { "CAST(key || value AS BLOB)" }
        ))
        .await;
    let left = [gate.unpacked().await, shared.concat()].concat();
    for trace in [CUSTOMER.to_owned(), Digest::of(CUSTOMER).to_string()] {
        assert_eq!(find(&left, trace.as_bytes()), None, "{trace}");
    }
    assert_eq!(gate.audit(&[]).await["erased"], 1);
}
