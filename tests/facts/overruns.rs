//! Three ways to pay out too much, on one node and on two.

use futures_util::future::join_all;

use super::shop::{Shop, approve_twice, count, paid};
use crate::support::*;

const PER_CUSTOMER: &str =
    "[budgets.customer]\ntools = [\"refund\"]\nlimit = 500\nper = \"{facts.order.customer}\"\nwindow = \"30d\"";

async fn nodes(count: usize, more: &str) -> (Vec<Gate>, Shop) {
    let project = Project::new();
    assert!(count == 1 || project.is_on_postgres(), "set KEYTURN_TEST_POSTGRES");
    let shop = Shop::open(&project).await;
    project.add_to_config(more);
    (join_all((0..count).map(|_| project.clone().serve())).await, shop)
}

async fn two_approved_refunds(count: usize) {
    let (gates, shop) = nodes(count, "").await;
    let (first, last) = (&gates[0], &gates[count - 1]);
    shop.sell("kim-1", 300.0);
    let (one, other) = (first.agent().refund("kim-1", 250).await, last.agent().refund("kim-1", 240).await);
    let ended = join_all([approve_twice(first, &one), approve_twice(last, &other)]).await;
    let returned = ended.iter().find(|action| action["state"] == "returned").unwrap();
    let left = 300.0 - paid(&first.tool, "kim-1");
    assert!([50.0, 60.0].contains(&left), "{ended:?}");
    assert!(returned["message"].as_str().unwrap().contains(&format!("Only {left} is left.")), "{returned}");
}

async fn parallel_refunds(nodes_count: usize) {
    let (gates, shop) = nodes(nodes_count, "").await;
    shop.sell("kim-1", 100.0);
    let actions = join_all((0..40).map(async |n| gates[n % nodes_count].agent().refund("kim-1", 11).await)).await;
    assert_eq!((count(&actions, "effect.done"), count(&actions, "policy.resample")), (9, 31));
    assert_eq!(paid(&gates[0].tool, "kim-1"), 99.0);
    assert_eq!(gates[0].audit(&[]).await["admitted"], 9);
}

async fn refunds_past_a_customers_limit(nodes_count: usize) {
    let (gates, shop) = nodes(nodes_count, PER_CUSTOMER).await;
    let orders: Vec<_> = (0..18).map(|n| format!("{}-{n}", ["kim", "lee"][n / 9])).collect();
    orders.iter().for_each(|order| shop.sell(order, 100.0));
    let refund = async |(n, order): (usize, &String)| gates[n % nodes_count].agent().refund(order, 99).await;
    let actions = join_all(orders.iter().enumerate().map(refund)).await;
    for own in actions.chunks(9) {
        assert_eq!((count(own, "effect.done"), count(own, "budget.exceeded")), (5, 4));
    }
    assert_eq!(paid(&gates[0].tool, "*"), 990.0);
}

#[tokio::test]
async fn of_two_approved_refunds_only_what_is_left_is_paid() {
    two_approved_refunds(1).await;
}

#[tokio::test]
async fn parallel_refunds_never_overdraw_an_order() {
    parallel_refunds(1).await;
}

#[tokio::test]
async fn each_customer_has_a_limit_over_all_their_orders() {
    refunds_past_a_customers_limit(1).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn nothing_is_overrun_on_two_postgres_nodes() {
    two_approved_refunds(2).await;
    parallel_refunds(2).await;
    refunds_past_a_customers_limit(2).await;
}
