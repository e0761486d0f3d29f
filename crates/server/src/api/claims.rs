//! Tools that the agent runs itself.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use keyturn_base::digest::Digest;
use keyturn_core::machine;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::view::ActionView;
use crate::app::App;
use crate::http::{Bearer, PathId, Problem, body};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ClaimTerms {
    /// Somebody may yet decline the call, and then no report comes. It then ends as `claim.lapsed`, and not in doubt.
    #[serde(default)]
    declinable: bool,
    /// The agent's own name for this claim, which the action then shows as `claim_label`.
    label: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Claimed<'a> {
    #[serde(flatten)]
    action: ActionView<'a>,
    /// A JWS by the gate's key, given once.
    fence: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Report {
    /// `false` says that the tool did nothing, and null that it ran and ended in an error.
    #[serde(deserialize_with = "Deserialize::deserialize")]
    #[schema(required)]
    ok: Option<bool>,
    result: Option<Value>,
    /// The SHA-256 of the canonical arguments that it ran with. Any but those that were cleared raise an alarm.
    #[schema(value_type = Option<String>, pattern = "^[0-9a-f]{64}$")]
    arguments_sha256: Option<Digest>,
}

/// Claim a cleared action, to run it
///
/// For its agent. Every check is made again. Only a 200 allows the call, and a second claim is 409.
#[utoipa::path(
    post,
    path = "/v1/actions/{id}/claim",
    params(("id" = String, Path)),
    request_body = Option<ClaimTerms>,
    responses((status = 200, body = Claimed, description = "The armed action, and its fence")),
)]
pub async fn claim(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let ClaimTerms { declinable, label } = body::optional(body).await?;
    let (stored, fence) = app.gate.commands.claim(&caller, &id, machine::ClaimTerms { declinable, label }).await?;
    Ok(Json(Claimed { action: ActionView::new(&stored, &caller, &app)?, fence }).into_response())
}

/// Report how a claimed action went
///
/// For its agent. With no report within the tool's `timeout` the action is in doubt, and a late one settles it.
#[utoipa::path(
    post,
    path = "/v1/actions/{id}/report",
    params(("id" = String, Path)),
    request_body = Report,
    responses((status = 200, body = ActionView, description = "The action")),
)]
pub async fn report(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
    body: Body,
) -> Result<Response, Problem> {
    let Report { ok, result, arguments_sha256 } = body::with_result(body).await?;
    let stored = app.gate.commands.report(&caller, &id, ok, &result.unwrap_or_default(), arguments_sha256).await?;
    Ok(Json(ActionView::new(&stored, &caller, &app)?).into_response())
}
