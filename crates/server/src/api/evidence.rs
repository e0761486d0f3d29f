//! What others can check: the signed record, a fence, and the keys that verify both.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::App;
use crate::http::{Bearer, Parameters, PathId, Problem};

#[derive(Serialize, ToSchema)]
struct EventList {
    /// Each has `stream`, `seq`, `time`, `type`, `actor`, `schema_version`, `payload` and, unless it is the gate's own, `principal`.
    #[schema(value_type = Vec<Object>)]
    items: Value,
}

/// Download the signed record
///
/// A Provetrail sealed run: what there is so far for an open action, and all of it for a final one.
#[utoipa::path(
    get, path = "/v1/actions/{id}/record", params(("id" = String, Path)),
    responses((status = 200, content_type = "application/cbor", description = "For `keyturn verify`")),
)]
pub async fn record(State(app): State<App>, Bearer(caller): Bearer, PathId(id): PathId) -> Result<Response, Problem> {
    let stored = app.gate.queries.evidence(&caller, &id).await?;
    Ok(([(CONTENT_TYPE, "application/cbor")], stored.record().clone()).into_response())
}

/// Read the record's events as JSON
#[utoipa::path(
    get, path = "/v1/actions/{id}/events", params(("id" = String, Path)),
    responses((status = 200, body = EventList, description = "Oldest first")),
)]
pub async fn events(State(app): State<App>, Bearer(caller): Bearer, PathId(id): PathId) -> Result<Response, Problem> {
    let stored = app.gate.queries.evidence(&caller, &id).await?;
    Ok(Json(EventList { items: json!(app.gate.queries.verified(&stored).await?.events) }).into_response())
}

/// The public keys that sign records and fences
#[utoipa::path(get, path = "/.well-known/jwks.json", security(()), responses((status = 200, body = Object, description = "A JWK Set")))]
pub async fn jwks(State(app): State<App>) -> Json<Value> {
    let storage = &app.gate.storage;
    // Tools check fences with it, so it is served even while the store cannot be reached.
    Json(storage.gate_keys.learn().await.unwrap_or_else(|_| storage.gate_keys.all()).to_jwks())
}

/// Check a fence, as a proxy's forward authentication
///
/// Passes a live fence once, for the method, path and query that it was made for.
#[utoipa::path(
    get, path = "/v1/fences/check", security(()),
    params(
        ("tool" = String, Query, description = "The tools behind this proxy; `*` is a wildcard"),
        ("Keyturn-Fence" = String, Header), ("X-Forwarded-Method" = String, Header), ("X-Forwarded-Uri" = String, Header),
    ),
    responses((status = 204, description = "The request is the gate's own")),
)]
pub async fn check_fence(State(app): State<App>, query: Parameters, headers: HeaderMap) -> Result<StatusCode, Problem> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let tool = query.text("tool").ok().flatten().unwrap_or_default();
    app.gate
        .fences
        .check_fence(header("keyturn-fence"), &tool, header("x-forwarded-method"), header("x-forwarded-uri"))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
