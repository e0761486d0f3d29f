//! Facts in the config, and in the tools for a policy's author.

use super::shop::{OVER_REFUND, show_order, with_orders};
use crate::containment::budgets::budget;
use crate::support::*;

#[tokio::test]
async fn each_slip_is_named_with_its_place_and_a_suggestion() {
    let per = budget("1", "{facts.order.costumer}");
    let circle = "[facts.other]\ntools = [\"refund\"]\ntool = \"get_order\"\narguments.id = \"{facts.other.n}\"\nfields.n.count = \"$\"";
    let in_config = [
        ("tool = \"get_order\"", "tool = \"get_ordr\"", "did you mean `get_order`?"),
        ("tool = \"get_order\"", "tool = \"refund\"", "cannot be called for a fact"),
        ("{ id = \"{args.order}\" }", "{ id = \"{args.ordr}\" }", "did you mean `order`?"),
        ("{ id = \"{args.order}\" }", "{ }", "needs the argument `id`"),
        ("{ id = \"{args.order}\" }", "{ id = \"{item}\" }", "with `each`"),
        ("{ string = \"$.customer\" }", "{ strng = \"$.customer\" }", "did you mean `string`?"),
        ("{ string = \"$.customer\" }", "{ string = \"customer\" }", "not a JSONPath"),
        ("{ string = \"$.customer\" }", "{ string = \"$.a\", count = \"$.b\" }", "needs one type"),
        ("{ string = \"$.customer\" }", "{ time = \"$.a\", timezone = \"Europe/Berln\" }", "`Europe/Berlin`"),
        ("TOOL/refunds\", cred", "TOOL/refunds/{facts.order.customer}\", cred", "no fact shapes a call"),
        ("cost = \"$.amount\"", "cost = \"{facts.order.customer}\"", "not always a number"),
        ("[facts.order]", &format!("{per}\n[facts.order]"), "did you mean `customer`?"),
        ("[facts.order]", &format!("{circle}\n[facts.order]"), "in a circle: other"),
    ];
    for (from, to, expected) in in_config {
        let project = Project::new();
        with_orders(&project).edit(&from.replace("TOOL/", "/"), &to.replace("TOOL/", "/"));
        let error = project.run(&["check"]).await.error();
        assert!(error.contains("keyturn.toml:") && error.contains(expected), "{to}: {error}");
    }
    for (from, to, expected) in [
        ("context.facts.order.refundable", "context.facts.order.refundabel", "did you mean `refundable`?"),
        ("{facts.order.refundable}", "{facts.ordr.refundable}", "did you mean `order`?"),
        ("context.facts.order.refundable", "context.facts.order.customer", "decimal"),
        ("context.cost.greaterThan(context.facts.order.refundable)", "context.facts.order.views > 1", "optional"),
        ("action == Action::\"refund\"", "action", "not found"),
    ] {
        let project = Project::new();
        with_orders(&project).add_rule(&OVER_REFUND.replace("over-refund", "other").replace(from, to));
        let error = project.run(&["check"]).await.error();
        assert!(error.contains("policy.cedar:") && error.contains(expected), "{to}: {error}");
    }
}

#[tokio::test]
async fn a_case_gives_the_facts_and_can_say_who_must_approve() {
    let project = Project::new();
    with_orders(&project);
    let case = |amount: u32, more: Value| {
        let mut case = json!({"agent": "support", "tool": "refund", "arguments": {"order": "A", "amount": amount}});
        case.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        case.to_string()
    };
    let facts = json!({"order": {"refundable": 300}});
    let good = [
        case(301, json!({"facts": facts, "expect": "RESAMPLE", "rules": ["over-refund"]})),
        case(300, json!({"facts": facts, "expect": "REQUIRE_APPROVAL", "approvals": ["finance"]})),
        case(1, json!({"facts": {"order": null}, "expect": "RESAMPLE", "code": "fact.missing"})),
    ];
    project.write("policy.tests.jsonl", &good.join("\n"));
    assert_eq!(project.run(&["policy", "test"]).await.ok(), "3 passed, 0 failed");
    for (more, expected) in [
        (json!({"facts": facts, "expect": "REQUIRE_APPROVAL", "approvals": ["legal"]}), r#"needing ["finance"]"#),
        (json!({"expect": "BLOCK"}), "needs facts.order.refundable"),
        (json!({"facts": {"order": {"refundabel": 1}}, "expect": "BLOCK"}), "did you mean `refundable`?"),
        (json!({"facts": {"order": {"refundable": "much"}}, "expect": "BLOCK"}), "is not a number"),
    ] {
        project.write("policy.tests.jsonl", &case(300, more));
        let output = project.run(&["policy", "test"]).await;
        assert!(
            output.code == 1 && (output.out.clone() + &output.err).contains(expected),
            "{}{}",
            output.out,
            output.err
        );
    }
    project.write(
        "call.json",
        &json!({"tool": "refund", "arguments": {"order": "A", "amount": 301}, "facts": facts}).to_string(),
    );
    assert!(
        project.run(&["check", "--call", "call.json", "--agent", "support"]).await.ok().contains("Only 300 is left.")
    );
    assert!(project.tool.readbacks().is_empty());
}

#[tokio::test]
async fn a_replay_uses_the_stored_facts_and_counts_what_it_skips_for_want_of_one() {
    let gate = Gate::start().await;
    gate.agent().refund("older", 5).await;
    with_orders(&gate);
    gate.reload().await;
    show_order(&gate, "A", 9.0);
    show_order(&gate, "B", 90.0);
    let (small, large) = (gate.agent().refund("A", 5).await, gate.agent().refund("B", 5).await);
    show_order(&gate, "A", 90.0);
    let rule = r#"forbid (principal, action == Action::"refund", resource) when { context.facts.order.refundable.lessThan(decimal("10.0")) };"#;
    gate.write("draft.cedar", &format!("{}\n{rule}", gate.read("policy.cedar")));
    let replayed = gate.run(&["policy", "replay", "--policy", "draft.cedar"]).await;
    assert!(replayed.out.contains(id(&small)) && !replayed.out.contains(id(&large)), "{}", replayed.out);
    assert!(
        replayed.err.contains("1 of 3") && replayed.err.contains("1 more were skipped for want of a fact"),
        "{}",
        replayed.err
    );
}
