//! The web inbox: pages from askama, and a few JSON routes for the scripts that sign.

mod action_page;
mod arguments;
mod assets;
mod changes;
mod console;
mod dossier;
mod enrolment;
mod folded;
mod keys_page;
mod list_page;
mod page;
mod qr_code;
mod review_page;
mod row;
mod session;
mod tally;
mod verbatim;

use axum::Router;
use axum::extract::State;
use axum::http::HeaderValue;
use axum::middleware::map_response;
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use keyturn_config::PublicUrl;

use crate::App;

/// Nothing inline, nothing from outside, no framing, and no script that writes markup.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub fn action_url(url: &PublicUrl, id: &str) -> String {
    url.join(&format!("/inbox/actions/{id}"))
}

/// The secret is in the fragment, which reaches no log and no mail scanner's request.
pub fn invite_url(url: &PublicUrl, invite: &str, then_action: Option<&str>) -> String {
    let query = then_action.map(|id| format!("?action={id}")).unwrap_or_default();
    url.join(&format!("/inbox/enrol{query}#{invite}"))
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(home))
        .route("/inbox", get(list_page::show))
        .route("/inbox/", get(home))
        .route("/inbox/actions/{id}", get(action_page::show))
        .route("/inbox/change", get(page::await_change))
        .route("/inbox/review", get(review_page::show))
        .route("/inbox/keys", get(keys_page::show))
        .route("/inbox/keys/invite", post(keys_page::invite))
        .route("/inbox/keys/{id}/name", post(keys_page::rename))
        .route("/inbox/keys/{id}/revoke", post(keys_page::revoke))
        .route("/inbox/actions/{id}/record", get(action_page::record))
        .route("/inbox/actions/{id}/votes", post(action_page::vote))
        .route("/inbox/enrol", get(enrolment::show).post(enrolment::enrol))
        .route("/inbox/invite", post(enrolment::open_invite))
        .route("/inbox/passkeys", post(enrolment::sort_passkeys))
        .route("/inbox/challenge", post(session::challenge))
        .route("/inbox/sign-in", post(session::sign_in))
        .route("/inbox/sign-out", post(session::sign_out))
        .route("/inbox/assets/{name}", get(assets::serve))
        .merge(console::routes())
        .layer(map_response(harden))
}

pub async fn home(State(app): State<App>) -> Redirect {
    Redirect::to(&format!("{}/inbox", app.url.path))
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
