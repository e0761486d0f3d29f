//! Turning an invite into a key. Opening the link spends nothing: only the button does.

use askama::Template;
use axum::Json;
use axum::body::Body;
use axum::extract::State;

use axum::response::Response;
use keyturn_engine::identity::NewKey;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::{Chrome, render};
use super::session::{self, OwnScript};
use crate::problem::Problem;
use crate::{App, body};

#[derive(Template)]
#[template(path = "pages/enrol.html")]
struct EnrolPage<'a> {
    chrome: &'a Chrome,
}

#[derive(Deserialize)]
struct Invite {
    invite: String,
}

#[derive(Deserialize)]
struct Enrol {
    invite: String,
    #[serde(default)]
    label: String,
    #[serde(flatten)]
    key: NewKey,
}

pub async fn show(State(app): State<App>) -> Response {
    render(&EnrolPage { chrome: &Chrome::signed_out(&app) })
}

pub async fn open_invite(State(app): State<App>, _: OwnScript, body: Body) -> Result<Json<Value>, Problem> {
    let Invite { invite } = body::typed(body).await?;
    let pass = app.engine.authority().open_invite(&app.engine.config().directory, &invite).await?;
    Ok(Json(json!({"person": pass.holder.name()})))
}

pub async fn enrol(State(app): State<App>, _: OwnScript, body: Body) -> Result<Response, Problem> {
    let Enrol { invite, label, key } = body::typed(body).await?;
    Ok(session::open(&app, &app.engine.enrol(&invite, &key, &label, &app.url.origin).await?))
}
