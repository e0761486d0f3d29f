//! Standing approvals.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use keyturn_base::time::Time;
use keyturn_engine::actions::InForce;
use serde::Serialize;
use serde_json::{Map, Number, Value};
use utoipa::ToSchema;

use super::votes::Assertion;
use crate::app::App;
use crate::http::{Bearer, PathId, Problem, read_signed};

/// Signed as a vote is.
#[derive(Serialize, ToSchema)]
struct SignedStanding {
    statement: StandingStatement,
    key: Option<String>,
    signature: Option<String>,
    passkey: Option<Assertion>,
}

#[derive(Serialize, ToSchema)]
struct StandingStatement {
    #[schema(pattern = "^keyturn\\.standing\\.v1$")]
    r#type: &'static str,
    deployment: String,
    person: String,
    /// The approval rule that it counts for.
    approval: String,
    agent: String,
    /// Null for any.
    #[schema(required)]
    task: Option<String>,
    tool: String,
    /// As in an action's document.
    tool_sha256: String,
    /// It covers an action only if no other rule of the policy asks for approval.
    rules: Vec<String>,
    /// The values that arguments must have.
    #[schema(value_type = Object)]
    same: Map<String, Value>,
    #[schema(minimum = 1)]
    max_uses: u32,
    /// For all of its uses together. Null for no limit.
    #[schema(value_type = Option<f64>)]
    max_cost: Option<Number>,
    #[schema(value_type = String, format = DateTime)]
    expires_at: Time,
}

#[derive(Serialize, ToSchema)]
pub struct StandingId {
    id: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = StandingApproval)]
struct StandingView {
    id: String,
    #[serde(flatten)]
    statement: StandingStatement,
    uses: u32,
    /// The cost of those uses.
    #[schema(value_type = f64)]
    spent: Option<Number>,
    #[schema(value_type = String, format = DateTime)]
    created_at: Time,
}

#[derive(Serialize, ToSchema)]
pub struct StandingList {
    items: Vec<StandingView>,
}

/// Approve calls that are still to come
///
/// It also covers matching actions that already wait, oldest first. The same statement again is the same approval.
#[utoipa::path(
    post, path = "/v1/standing", request_body = SignedStanding,
    responses(
        (status = 201, body = StandingId, description = "The new standing approval"),
        (status = 200, body = StandingId, description = "It is in force already"),
    ),
)]
pub async fn grant(
    State(app): State<App>,
    Bearer(caller): Bearer,
    body: Body,
) -> Result<(StatusCode, Json<StandingId>), Problem> {
    let (id, is_new) = app.gate.standing.grant(&caller, read_signed(body).await?).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(StandingId { id })))
}

/// List the standing approvals in force
///
/// A person gets their own, and an operator or an auditor all of the tenant's.
#[utoipa::path(get, path = "/v1/standing", operation_id = "list_standing", responses((status = 200, body = StandingList, description = "The soonest to expire first")))]
pub async fn list(State(app): State<App>, Bearer(caller): Bearer) -> Result<Json<StandingList>, Problem> {
    let view = |InForce { standing, terms }| StandingView {
        id: standing.id,
        uses: standing.uses,
        spent: standing.spent.normalized().to_plain_string().parse().ok(),
        created_at: standing.granted_at,
        statement: StandingStatement {
            r#type: terms.kind.as_str(),
            deployment: terms.deployment,
            person: terms.person,
            approval: terms.approval,
            agent: terms.agent,
            task: terms.task,
            tool: terms.tool,
            tool_sha256: terms.tool_sha256.to_string(),
            rules: terms.rules,
            same: terms.same,
            max_uses: terms.max_uses,
            max_cost: terms.max_cost,
            expires_at: terms.expires_at,
        },
    };
    Ok(Json(StandingList { items: app.gate.standing.list(&caller).await?.into_iter().map(view).collect() }))
}

/// Revoke a standing approval
///
/// For its person, or an operator. From the answer on it counts for no unsent action. A repeat changes nothing.
#[utoipa::path(
    delete, path = "/v1/standing/{id}", params(("id" = String, Path)),
    responses((status = 200, body = StandingId, description = "It is revoked")),
)]
pub async fn revoke(
    State(app): State<App>,
    Bearer(caller): Bearer,
    PathId(id): PathId,
) -> Result<Json<StandingId>, Problem> {
    app.gate.standing.revoke(&caller, &id).await?;
    Ok(Json(StandingId { id }))
}
