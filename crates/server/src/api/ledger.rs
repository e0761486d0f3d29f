//! The tenant's ledger, and proofs from it.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use keyturn_core::model::{Reason, Refusal};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::App;
use crate::http::{Bearer, Parameters, PathId, Problem};

#[derive(Serialize, ToSchema)]
struct LedgerPage {
    /// Shaped like a record's events.
    #[schema(value_type = Vec<Object>)]
    items: Value,
    #[schema(required)]
    next: Option<String>,
    /// Of the whole ledger.
    size: u64,
    root: String,
}

fn cbor(bytes: impl Into<Bytes>) -> Response {
    ([(CONTENT_TYPE, "application/cbor")], bytes.into()).into_response()
}

fn number(query: &Parameters, name: &str) -> Result<u64, Refusal> {
    let given = query.get(name, "a whole number", |text| text.parse().ok())?;
    given.ok_or_else(|| Reason::RequestInvalid.because(format!("Add the parameter `{name}`.")))
}

/// Read the ledger's events, oldest first
///
/// For operators and auditors.
#[utoipa::path(
    get, path = "/v1/ledger", operation_id = "ledger",
    params(("cursor" = Option<u64>, Query, description = "The `next` of the page before, which is its last `seq`")),
    responses((status = 200, body = LedgerPage, description = "One page")),
)]
pub async fn events(State(app): State<App>, Bearer(caller): Bearer, query: Parameters) -> Result<Response, Problem> {
    let after = query.get("cursor", "the `next` of an earlier page", |text| text.parse().ok())?;
    let (events, head) = app.gate.proofs.ledger_events(&caller, after.unwrap_or(0)).await?;
    let next = events.last().filter(|last| last.seq.unsigned_abs() < head.size).map(|last| last.seq.to_string());
    Ok(Json(LedgerPage { items: json!(events), next, size: head.size, root: head.root.to_string() }).into_response())
}

/// Download the ledger's signed checkpoint
///
/// It covers all that was answered before this request. Keep it, and no later history can differ from it unnoticed.
#[utoipa::path(
    get, path = "/v1/ledger/checkpoint",
    responses((status = 200, content_type = "application/cbor", description = "For `keyturn verify --kind checkpoint`")),
)]
pub async fn checkpoint(State(app): State<App>, Bearer(caller): Bearer) -> Result<Response, Problem> {
    Ok(cbor(app.gate.proofs.checkpoint(&caller).await?))
}

/// Prove that an event is in the ledger
#[utoipa::path(
    get, path = "/v1/ledger/inclusion", params(("seq" = u64, Query, minimum = 1)),
    responses((status = 200, content_type = "application/cbor", description = "For `keyturn verify --kind event-proof`")),
)]
pub async fn inclusion(State(app): State<App>, Bearer(caller): Bearer, query: Parameters) -> Result<Response, Problem> {
    Ok(cbor(app.gate.proofs.prove_event(&caller, number(&query, "seq")?).await?))
}

/// Prove that the ledger has only grown
#[utoipa::path(
    get, path = "/v1/ledger/consistency",
    params(("size" = u64, Query, minimum = 1, description = "That of an earlier checkpoint")),
    responses((status = 200, content_type = "application/cbor", description = "For `keyturn verify --kind consistency`")),
)]
pub async fn consistency(
    State(app): State<App>,
    Bearer(caller): Bearer,
    query: Parameters,
) -> Result<Response, Problem> {
    Ok(cbor(app.gate.proofs.prove_consistency(&caller, number(&query, "size")?).await?))
}

/// Prove that a finished action's record is in the ledger
///
/// For whoever may see the action.
#[utoipa::path(
    get, path = "/v1/actions/{id}/inclusion", params(("id" = String, Path)),
    responses((status = 200, content_type = "application/cbor", description = "For `keyturn verify --kind event-proof`")),
)]
pub async fn record_inclusion(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
) -> Result<Response, Problem> {
    Ok(cbor(app.gate.proofs.prove_record(&caller, &id).await?))
}
