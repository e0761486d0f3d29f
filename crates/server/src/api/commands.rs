//! What people and agents can do to an action.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use keyturn_core::model::Resolution;
use serde::Deserialize;
use utoipa::ToSchema;

use super::view::ActionView;
use crate::app::App;
use crate::http::{Bearer, Justification, PathId, Problem, body};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Receipts {
    #[schema(value_type = Vec<String>)]
    receipts: serde_json::Value,
}

/// Push receipts to an action that awaits signals
///
/// For its agent. All are taken or none, and a refusal is recorded.
#[utoipa::path(
    post, path = "/v1/actions/{id}/receipts", params(("id" = String, Path)), request_body = Receipts,
    responses((status = 200, body = ActionView, description = "The action")),
)]
pub async fn receipts(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let receipts =
        body::typed(body).await.and_then(|Receipts { receipts }| keyturn_engine::evaluate::read_receipts(&receipts));
    let stored = app.gate.commands.push_receipts(&caller, &id, receipts).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}

/// Cancel an unsent action
///
/// For its agent, or an operator. 409 once the tool may have been called.
#[utoipa::path(
    post, path = "/v1/actions/{id}/cancel", params(("id" = String, Path)), request_body = Justification,
    responses((status = 200, body = ActionView, description = "The cancelled action")),
)]
pub async fn cancel(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let Justification { reason } = body::typed(body).await?;
    let stored = app.gate.commands.cancel(&caller, &id, reason).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}

/// Try a stuck step now
///
/// For an operator. It also releases a deferral. It skips no check and no vote.
#[utoipa::path(
    post, path = "/v1/actions/{id}/resume", params(("id" = String, Path)), request_body = Justification,
    responses((status = 200, body = ActionView, description = "The action")),
)]
pub async fn resume(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let Justification { reason } = body::typed(body).await?;
    let stored = app.gate.commands.resume(&caller, &id, reason).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    #[schema(value_type = String, pattern = "^(happened|absent)$")]
    pub effect: Resolution,
    #[schema(min_length = 1, max_length = 2000)]
    pub reason: String,
    /// With `happened`: what the agent gets as the result's body.
    pub result: Option<serde_json::Value>,
}

/// Settle an action in doubt
///
/// For an operator, and recorded as that person's claim. 409 until the action's last fence has expired.
/// After a restore, or under a hold or a kill switch, an unsent action can be settled as `happened` too.
#[utoipa::path(
    post, path = "/v1/actions/{id}/resolve", params(("id" = String, Path)), request_body = Claim,
    responses((status = 200, body = ActionView, description = "The settled action")),
)]
pub async fn resolve(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let Claim { effect, reason, result } = body::typed(body).await?;
    let stored = app.gate.commands.resolve(&caller, &id, effect, reason, result).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}

/// Acknowledge an action's alarm
///
/// For an operator who has dealt with it. The ledger records the reason. A repeat changes nothing.
#[utoipa::path(
    post, path = "/v1/actions/{id}/acknowledge", params(("id" = String, Path)), request_body = Justification,
    responses((status = 200, body = ActionView, description = "The action, with its acknowledgement")),
)]
pub async fn acknowledge(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let Justification { reason } = body::typed(body).await?;
    let stored = app.gate.alarms.acknowledge(&caller, &id, reason).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}

/// Erase a finished action's arguments and result
///
/// For an operator. Its votes' notes go too, and so does its chain of parents and successors.
/// Its record still verifies, and its idempotency key and `once_per` still hold.
#[utoipa::path(
    post, path = "/v1/actions/{id}/erase", params(("id" = String, Path)), request_body = Justification,
    responses((status = 200, body = ActionView, description = "What is left of the action")),
)]
pub async fn erase(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let Justification { reason } = body::typed(body).await?;
    let stored = app.gate.erasures.erase(&caller, &id, reason).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}
