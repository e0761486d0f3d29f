//! Turning an invite into a key. Opening the link spends nothing: only the button does.

use askama::Template;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use keyturn_base::keys::Base64;
use keyturn_core::model::Reason;
use keyturn_identity::NewKey;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::app::App;
use crate::http::{Problem, body};
use crate::web::common::{Chrome, OwnScript, render, session};

const MAX_PASSKEYS_ASKED: usize = 32;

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

#[derive(Deserialize)]
struct Passkeys {
    ids: Vec<Base64>,
}

pub async fn show(State(app): State<App>) -> Response {
    render(&EnrolPage { chrome: &Chrome::signed_out(&app) })
}

pub async fn open_invite(State(app): State<App>, _: OwnScript, body: Body) -> Result<Json<Value>, Problem> {
    let Invite { invite } = body::typed(body).await?;
    let (storage, config) = (&app.gate.storage, app.gate.live.config());
    let issued = storage.identity.invites.open_invite(&config.directory, &invite).await?;
    let keys = storage.identity.personal_keys.keys_of(&config.directory, issued.holder.name()).await?;
    // So that the device can drop them before it holds a new one of the same name.
    let revoked: Vec<Base64> = keys
        .into_iter()
        .filter(|it| it.revoked_at.is_some())
        .filter_map(|it| Some(it.enrolment?.passkey?.id))
        .collect();
    Ok(Json(json!({"person": issued.holder.name(), "revoked": revoked})))
}

/// Which of a browser's passkeys are worth offering. It takes their random ids, and names nobody.
pub async fn sort_passkeys(State(app): State<App>, _: OwnScript, body: Body) -> Result<Json<Value>, Problem> {
    let Passkeys { ids } = body::typed(body).await?;
    if ids.len() > MAX_PASSKEYS_ASKED {
        return Err(Reason::RequestInvalid.because(format!("Ask about {MAX_PASSKEYS_ASKED} passkeys at most.")).into());
    }
    let (config, mut usable, mut revoked) = (app.gate.live.config(), Vec::new(), Vec::new());
    for id in ids {
        match app.gate.storage.identity.invites.is_passkey_revoked(&config.directory, &id).await? {
            Some(false) => usable.push(id),
            Some(true) => revoked.push(id),
            None => {}
        }
    }
    Ok(Json(json!({"usable": usable, "revoked": revoked})))
}

pub async fn enrol(State(app): State<App>, _: OwnScript, body: Body) -> Result<Response, Problem> {
    let Enrol { invite, label, key } = body::typed(body).await?;
    Ok(session::open(&app, &app.gate.accounts.enrol(&invite, &key, &label, &app.url.origin).await?))
}
