//! A payments service that pays whatever it is sent, twice if it is sent twice. Any limit is the gate's doing.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

/// What each order came to, in EUR.
pub const ORDER_TOTAL: f64 = 300.0;

pub struct Payments {
    pub url: String,
    pub secret: String,
    /// Each payment, with its idempotency key.
    pub paid: Mutex<Vec<(String, Value)>>,
}

impl Payments {
    pub async fn start() -> std::io::Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let payments = Arc::new(Self { url, secret: keyturn_base::random::secret(""), paid: Mutex::default() });
        let routes = Router::new()
            .route("/refunds", post(pay))
            .route("/refunds/{key}", get(look_up))
            .route("/orders/{id}", get(order));
        tokio::spawn(axum::serve(listener, routes.with_state(payments.clone())).into_future());
        Ok(payments)
    }

    fn authorise(&self, headers: &HeaderMap) -> Result<(), StatusCode> {
        let is_the_gate = headers.get("authorization").is_some_and(|value| *value == format!("Bearer {}", self.secret));
        is_the_gate.then_some(()).ok_or(StatusCode::UNAUTHORIZED)
    }
}

async fn pay(
    State(payments): State<Arc<Payments>>,
    headers: HeaderMap,
    Json(refund): Json<Value>,
) -> Result<(StatusCode, Json<Value>), StatusCode> {
    payments.authorise(&headers)?;
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).ok_or(StatusCode::BAD_REQUEST)?;
    payments.paid.lock().await.push((key.to_owned(), refund.clone()));
    Ok((StatusCode::CREATED, Json(refund)))
}

async fn look_up(
    State(payments): State<Arc<Payments>>,
    headers: HeaderMap,
    Path(key): Path<String>,
) -> Result<Json<Value>, StatusCode> {
    payments.authorise(&headers)?;
    let paid = payments.paid.lock().await;
    paid.iter().find(|(known, _)| *known == key).map(|(_, refund)| Json(refund.clone())).ok_or(StatusCode::NOT_FOUND)
}

async fn order(
    State(payments): State<Arc<Payments>>,
    headers: HeaderMap,
    Path(id): Path<String>,
) -> Result<Json<Value>, StatusCode> {
    payments.authorise(&headers)?;
    let paid = payments.paid.lock().await;
    let refunded: f64 =
        paid.iter().filter(|(_, it)| it["order_id"] == id).filter_map(|(_, it)| it["amount"].as_f64()).sum();
    Ok(Json(json!({"id": id, "refundable": ORDER_TOTAL - refunded})))
}
