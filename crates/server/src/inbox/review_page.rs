//! Several actions, read and signed together. Each still gets a statement of its own.

use std::collections::HashSet;

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_core::passkey::MAX_SIGNED_TOGETHER;
use keyturn_core::refusal::Reason;

use super::dossier::Dossier;
use super::page::{Chrome, Visit, render};
use super::verbatim::Verbatim;
use crate::api::Parameters;
use crate::{App, wording};

/// Further actions are left for another round.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;

#[derive(Template)]
#[template(path = "pages/review.html")]
struct ReviewPage<'a> {
    chrome: &'a Chrome,
    dossiers: Vec<Dossier>,
    left_out: usize,
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    let page = async {
        let mut seen = HashSet::new();
        let ids: Vec<_> = query.raw("ids").split(',').filter(|id| !id.is_empty() && seen.insert(*id)).collect();
        let (mut dossiers, mut bytes) = (Vec::new(), 0);
        for id in ids.iter().take(MAX_SIGNED_TOGETHER) {
            match Dossier::load(&app, &person, id).await {
                Ok(dossier) if dossier.may_approve => {
                    bytes += dossier.document.bytes().len();
                    dossiers.push(dossier);
                }
                Err(refusal) if refusal.reason == Reason::Unavailable => return Err(refusal),
                _ => {}
            }
            if bytes > MAX_DOCUMENT_BYTES {
                break;
            }
        }
        Ok(render(&ReviewPage { chrome: &chrome, left_out: ids.len() - dossiers.len(), dossiers }))
    };
    chrome.or_error(page.await)
}
