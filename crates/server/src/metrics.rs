//! `/metrics`: for operators on the gate's own address, and for anyone on `telemetry.metrics_listen`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use keyturn_core::directory::Caller;
use keyturn_core::refusal::Reason;
use keyturn_engine::Engine;
use tokio::net::TcpListener;

use crate::api::Bearer;
use crate::problem::Problem;
use crate::{App, connections};

pub async fn serve_metrics(engine: Arc<Engine>, listener: TcpListener) {
    let router = Router::new().route("/metrics", get(async |State(engine): State<Arc<Engine>>| scrape(&engine).await));
    connections::accept(&listener, router.with_state(engine.clone()), engine.stopped()).await.shutdown().await;
}

pub async fn for_operators(State(app): State<App>, Bearer(caller): Bearer) -> Result<Response, Problem> {
    let directory = &app.engine.config().directory;
    let has_a_role =
        matches!(&caller, Caller::Person(name) if directory.people.get(name).is_some_and(|it| it.oversees()));
    if !has_a_role {
        return Err(Reason::Forbidden.because("Metrics are for operators and auditors.").into());
    }
    if directory.tenants().len() > 1 {
        return Err(Reason::Forbidden
            .because("Metrics cover every tenant. Set `telemetry.metrics_listen`, and scrape that.")
            .into());
    }
    scrape(&app.engine).await
}

async fn scrape(engine: &Engine) -> Result<Response, Problem> {
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], engine.metrics().await?)
        .into_response())
}
