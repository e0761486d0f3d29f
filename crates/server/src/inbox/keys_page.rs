//! A person's own keys.

use askama::Template;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use keyturn_core::keys::KeyId;
use keyturn_core::refusal::Reason;
use keyturn_engine::identity::KeyStanding;
use serde_json::{Value, json};

use super::invite_url;
use super::page::{Chrome, Visit, render};
use super::session::ScriptSession;
use crate::api::PathId;
use crate::problem::Problem;
use crate::{App, body};

#[derive(Template)]
#[template(path = "pages/keys.html")]
struct KeysPage<'a> {
    chrome: &'a Chrome,
    keys: Vec<KeyStanding>,
}

impl KeysPage<'_> {
    fn name(&self, standing: &KeyStanding) -> String {
        let Some(enrolment) = &standing.enrolment else { return "Key from the config".to_owned() };
        let kind = if enrolment.passkey.is_some() { "Passkey" } else { "Browser key" };
        if enrolment.label.is_empty() { kind.to_owned() } else { format!("{kind}, {}", enrolment.label) }
    }

    fn sponsor(&self, standing: &KeyStanding) -> Option<KeyId> {
        standing.enrolment.as_ref()?.sponsor
    }

    fn is_in_use(&self, standing: &KeyStanding) -> bool {
        self.chrome.session.as_ref().is_some_and(|session| session.key == standing.key)
    }
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit) -> Response {
    let keys = app.engine.authority().keys_of(&app.engine.config().directory, person.name()).await;
    chrome.or_error(keys.map(|keys| render(&KeysPage { chrome: &chrome, keys })))
}

/// It takes a signature: a cookie alone enrols nothing.
pub async fn invite(State(app): State<App>, _: ScriptSession, body: Body) -> Result<Json<Value>, Problem> {
    let possession = body::typed(body).await?;
    let invite = app.engine.authority().invite_self(&app.engine.config().directory, &possession).await?;
    Ok(Json(json!({"url": invite_url(&app.url, &invite, None)})))
}

#[derive(Default, serde::Deserialize)]
struct Revocation {
    /// Keys that were added from it, and are to stay.
    #[serde(default)]
    keep: Vec<KeyId>,
}

pub async fn revoke(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(key): PathId,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let key = key.parse().map_err(|_| Reason::VoteKey.because("There is no such key. Reload the page."))?;
    let Revocation { keep } = body::optional(body).await?;
    let revoked = app.engine.revoke_own_key(&session.person, key, &keep).await?;
    Ok(Json(json!({"revoked": revoked.iter().map(|it| it.key).collect::<Vec<_>>()})))
}
