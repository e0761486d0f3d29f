//! What approvers sign about one action.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::view::ActionView;
use crate::app::App;
use crate::http::{Bearer, Parameters, PathId, Problem, read_signed, read_vote};

#[derive(Serialize, ToSchema)]
#[schema(as = Vote)]
struct VoteSchema {
    statement: Statement,
    /// The raw Ed25519 public key, in unpadded base64url.
    key: Option<String>,
    /// With `key`: over the statement in canonical form, in unpadded base64url.
    signature: Option<String>,
    /// In place of `key` and `signature`.
    passkey: Option<Assertion>,
}

/// A WebAuthn assertion, in unpadded base64url.
#[derive(Serialize, ToSchema)]
pub(super) struct Assertion {
    id: String,
    authenticator_data: String,
    client_data_json: String,
    signature: String,
    /// The hashes of the statements that were signed together. The challenge is the hash of this list.
    signed: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Statement {
    #[schema(pattern = "^keyturn\\.vote\\.v1$")]
    r#type: String,
    deployment: String,
    /// The action's `digest`.
    action: String,
    /// The action's `decision.digest`.
    decision: String,
    person: String,
    #[schema(pattern = "^(approve|reject|revise)$")]
    verdict: String,
    #[schema(max_length = 2000)]
    note: String,
    /// The action's `approval.expires_at`, exactly as it was given.
    expires_at: String,
}

/// Cast a signed vote
///
/// The same vote again counts once. A refused vote is recorded, and leaves the state as it was.
/// The vote that releases the call answers with its outcome, or else after `wait` seconds.
#[utoipa::path(
    post, path = "/v1/actions/{id}/votes", request_body = VoteSchema,
    params(("id" = String, Path), ("wait" = Option<f64>, Query, minimum = 0, description = "0.1 by default, and 60 at most")),
    responses((status = 200, body = ActionView, description = "The action, with the vote counted")),
)]
pub async fn vote(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    query: Parameters,
    body: Body,
) -> Result<Response, Problem> {
    // Long enough that a quick tool's outcome needs no second request, and too short for a person to notice.
    let wait = query.wait(0.1)?;
    let stored = app.gate.commands.vote(&caller, &id, read_vote(body).await, wait).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}

/// Signed as a vote is.
#[derive(Serialize, ToSchema)]
struct SignedAmendment {
    statement: AmendStatement,
    key: Option<String>,
    signature: Option<String>,
    passkey: Option<Assertion>,
}

#[derive(Serialize, ToSchema)]
struct AmendStatement {
    #[schema(pattern = "^keyturn\\.amend\\.v1$")]
    r#type: String,
    deployment: String,
    person: String,
    action: String,
    decision: String,
    /// The new value of each argument that changes. Null takes one out.
    #[schema(value_type = Object)]
    changes: serde_json::Value,
    #[schema(max_length = 2000)]
    note: Option<String>,
    expires_at: String,
}

/// Change an action's arguments
///
/// For somebody who may approve it. It ends as `superseded`, and its successor meets every check afresh, with no votes.
#[utoipa::path(
    post, path = "/v1/actions/{id}/amend", params(("id" = String, Path)), request_body = SignedAmendment,
    responses((status = 200, body = ActionView, description = "The successor")),
)]
pub async fn amend(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let successor = app.gate.commands.amend(&caller, &id, read_signed(body).await?).await?;
    Ok(Json(ActionView::new(&successor, &caller, &app)?).into_response())
}
