//! A shop whose orders are as the test says, less every refund that the tool has been sent. It refuses none.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;

use crate::support::*;

pub const ORDER: &str = r#"
[tools.get_order]
effect = "read"
timeout = "20s"
schema = { type = "object", required = ["id"], properties = { id = { type = "string" } } }
http = { method = "GET", url = "TOOL/orders/{args.id}" }

[facts.order]
tools = ["refund"]
tool = "get_order"
arguments = { id = "{args.order}" }

[facts.order.fields]
refundable = { number = "$.refundable", title = "Left to refund" }
customer = { string = "$.customer" }
views = { integer = "$.views", volatile = true, optional = true }
"#;
pub const OVER_REFUND: &str = r#"@id("over-refund") @outcome("resample") @message("Only {facts.order.refundable} is left.")
    forbid (principal, action == Action::"refund", resource) when { context.cost.greaterThan(context.facts.order.refundable) };"#;

/// Its orders are what the tool is told to show.
pub fn with_orders(project: &Project) -> &Project {
    project.add_to_config(ORDER).add_rule(OVER_REFUND)
}

pub fn show_order(project: &Project, order: &str, refundable: f64) {
    project.tool.show(order, &json!({"refundable": refundable, "customer": "kim-4471"}).to_string());
}

pub fn lookups(project: &Project) -> usize {
    project.tool.readbacks().iter().filter(|call| call.uri.starts_with("/orders/")).count()
}

pub fn paid(tool: &Tool, order: &str) -> f64 {
    let refunds = tool.calls().into_iter().map(|call| serde_json::from_str::<Value>(&call.body).unwrap());
    refunds.filter(|refund| order == "*" || refund["order"] == order).map(|it| it["amount"].as_f64().unwrap()).sum()
}

#[derive(Clone, Default)]
pub struct Shop(Arc<Mutex<HashMap<String, f64>>>);

impl Shop {
    /// An order's customer is its name up to a dash.
    pub async fn open(project: &Project) -> Self {
        let (shop, tool) = (Self::default(), project.tool.clone());
        let totals = shop.0.clone();
        let order = async move |Path(id): Path<String>| {
            let total = *totals.lock().unwrap().get(&id).ok_or(StatusCode::NOT_FOUND)?;
            let order = json!({"refundable": total - paid(&tool, &id), "customer": id.split('-').next()});
            Ok::<_, StatusCode>(Json(order))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(listener, axum::Router::new().route("/orders/{id}", axum::routing::get(order))).into_future(),
        );
        project.add_to_config(&ORDER.replace("TOOL/", &url)).add_rule(OVER_REFUND);
        shop
    }

    pub fn sell(&self, order: &str, total: f64) {
        self.0.lock().unwrap().insert(order.to_owned(), total);
    }
}

pub fn count(actions: &[Value], code: &str) -> usize {
    actions.iter().filter(|action| action["code"] == code).count()
}

/// Both votes, on the decision that stands now. Gives the action once that has led to something.
pub async fn approve_twice(gate: &Gate, action: &Value) -> Value {
    let action = gate.by("ana").now(action).await;
    gate.by("ana").approve(&action).await;
    gate.by("ben").approve_and_wait(&action, "60").await.with(200)
}
