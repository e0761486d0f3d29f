//! An operator's commands on one action.

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;

use crate::api::{Claim, Justification, PathId};
use crate::inbox::session::ScriptSession;
use crate::problem::Problem;
use crate::{App, body};

pub async fn cancel(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<StatusCode, Problem> {
    let Justification { reason } = body::typed(body).await?;
    app.engine.cancel(&session.person, &id, reason).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn resume(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<StatusCode, Problem> {
    let Justification { reason } = body::typed(body).await?;
    app.engine.resume(&session.person, &id, reason).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn resolve(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<StatusCode, Problem> {
    let Claim { effect, reason, result } = body::typed(body).await?;
    app.engine.resolve(&session.person, &id, effect, reason, result).await?;
    Ok(StatusCode::NO_CONTENT)
}
