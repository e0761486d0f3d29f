//! `/metrics`: for operators on the gate's own address, and for anyone on `telemetry.metrics_listen`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use keyturn_core::model::Reason;
use keyturn_core::rules::Caller;
use keyturn_engine::Gate;
use tokio::net::TcpListener;

use crate::app::App;
use crate::http::{Bearer, Problem, connections};

pub async fn serve_metrics(gate: Arc<Gate>, listener: TcpListener) {
    let router = Router::new().route("/metrics", get(async |State(gate): State<Arc<Gate>>| scrape(&gate).await));
    connections::accept(&listener, router.with_state(gate.clone()), gate.stopped()).await.shutdown().await;
}

pub async fn for_operators(State(app): State<App>, Bearer(caller): Bearer) -> Result<Response, Problem> {
    let directory = &app.gate.live.config().directory;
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
    scrape(&app.gate).await
}

async fn scrape(gate: &Gate) -> Result<Response, Problem> {
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], gate.health.metrics().await?)
        .into_response())
}
