//! The pages of operators and auditors. Only an operator's commands are taken.

mod attention;
mod brakes;
mod charts;
mod commands;
mod overview;
mod recovery;
mod runs;

use axum::Router;
use axum::routing::{get, post};
use keyturn_core::refusal::{Reason, Refusal};

pub use self::overview::budget_name;
use super::page::Chrome;
use crate::App;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/inbox/overview", get(overview::show))
        .route("/inbox/runs", get(runs::show))
        .route("/inbox/recovery", get(recovery::show))
        .route("/inbox/attention", get(attention::show))
        .route("/inbox/brakes", get(brakes::show).post(brakes::set))
        .route("/inbox/brakes/{id}/lift", post(brakes::lift))
        .route("/inbox/actions/{id}/cancel", post(commands::cancel))
        .route("/inbox/actions/{id}/resume", post(commands::resume))
        .route("/inbox/actions/{id}/resolve", post(commands::resolve))
}

fn require_oversight(chrome: &Chrome) -> Result<(), Refusal> {
    chrome.oversees.then_some(()).ok_or_else(|| Reason::Forbidden.because("This is for operators and auditors."))
}
