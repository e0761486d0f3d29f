//! What is left to do after a restore.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use keyturn_base::time::Time;
use keyturn_core::rules::Caller;
use keyturn_engine::admin::{MAY_BE_LOST, Undecided};
use keyturn_store::Stored;
use serde::Serialize;
use utoipa::ToSchema;

use super::view::ActionView;
use crate::app::App;
use crate::http::{Bearer, Parameters, Problem};

#[derive(Serialize, ToSchema)]
#[schema(as = Recovery)]
struct RecoveryView<'a> {
    /// Null for a database that has never gone back in time.
    #[schema(required)]
    restore: Option<RestoreView>,
    /// The ids of the brakes that followed it, while they are on.
    brakes: Vec<&'a str>,
    items: Vec<UndecidedView<'a>>,
    #[schema(required)]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Restore)]
struct RestoreView {
    /// The last change that the database is known to have kept.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    lost_from: Option<Time>,
    #[schema(value_type = String, format = DateTime)]
    noticed_at: Time,
    may_be_lost: Vec<LossView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Loss)]
struct LossView {
    what: &'static str,
    advice: &'static str,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Undecided)]
struct UndecidedView<'a> {
    #[schema(pattern = "^(no_readback|not_answered|in_doubt)$")]
    why: &'static str,
    advice: &'static str,
    action: ActionView<'a>,
}

fn view<'a>((stored, why): &'a (Stored, Undecided), caller: &Caller, app: &App) -> Result<UndecidedView<'a>, Problem> {
    Ok(UndecidedView { why: why.as_str(), advice: why.advice(), action: ActionView::new(stored, caller, app)? })
}

/// List what is left to decide after a restore
///
/// For operators and auditors.
#[utoipa::path(
    get, path = "/v1/recovery", params(("cursor" = Option<String>, Query, description = "The `next` of the page before")),
    responses((status = 200, body = RecoveryView, description = "One page, which may be short and still have a `next`")),
)]
pub async fn recovery(State(app): State<App>, Bearer(caller): Bearer, query: Parameters) -> Result<Response, Problem> {
    let cursor = query.get("cursor", "the `next` of an earlier page", |text| text.parse().ok())?;
    let recovery = app.gate.restores.recovery(&caller, cursor).await?;
    let restore = recovery.restore.as_ref().map(|restore| RestoreView {
        lost_from: restore.lost_from,
        noticed_at: restore.noticed_at,
        may_be_lost: MAY_BE_LOST.map(|(what, advice)| LossView { what, advice }).into(),
    });
    let view = RecoveryView {
        restore,
        brakes: recovery.brakes.iter().map(|brake| brake.id.as_str()).collect(),
        items: recovery.undecided.iter().map(|it| view(it, &caller, &app)).collect::<Result<_, _>>()?,
        next: recovery.next.map(|cursor| cursor.to_string()),
    };
    Ok(Json(view).into_response())
}
