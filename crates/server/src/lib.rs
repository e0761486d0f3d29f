//! The gate's doors: the REST API and the web inbox. They are thin, and leave every decision to the engine.

mod api;
mod body;
mod inbox;
mod notices;
mod problem;
mod wording;

use std::sync::Arc;

use axum::Router;
use axum::serve::ListenerExt;
use keyturn_config::PublicUrl;
use keyturn_core::refusal::Reason;
use keyturn_engine::Engine;
use tokio::net::TcpListener;

pub use crate::inbox::{action_url, invite_url};
pub use crate::notices::{invite_mail, test_mail};
use crate::problem::Problem;

struct Gate {
    engine: Arc<Engine>,
    url: PublicUrl,
}

type App = Arc<Gate>;

/// Serves until the engine stops, and then until the open requests are answered.
pub async fn serve(engine: Arc<Engine>, listener: TcpListener) -> std::io::Result<()> {
    let url = engine.config().settings.public_url(listener.local_addr()?.port());
    tokio::spawn(engine.clone().deliver_notices(Arc::new(notices::Correspondent(url.clone()))));
    let router = router(Arc::new(Gate { engine: engine.clone(), url }));
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, router.into_make_service())
        .with_graceful_shutdown(async move { engine.stopped().await })
        .await
}

fn router(app: App) -> Router {
    let routes = api::routes().merge(inbox::routes()).method_not_allowed_fallback(async || {
        Problem::from(Reason::MethodNotAllowed.because("This route does not take that method. See /openapi.json."))
    });
    // A proxy may pass the public path on, or strip it.
    let routes = match app.url.path.as_str() {
        "" => routes,
        path => routes.clone().nest(path, routes).route(&format!("{path}/"), axum::routing::get(inbox::home)),
    };
    routes
        .fallback(async || Problem::from(Reason::RouteUnknown.because("There is no such route. See /openapi.json.")))
        .with_state(app)
}
