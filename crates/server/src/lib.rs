//! The gate's doors: REST, MCP and the web inbox. They are thin, and leave every decision to the engine.

mod api;
mod body;
mod connections;
mod inbox;
mod mcp;
mod metrics;
mod notices;
mod problem;
mod sign_ins;
mod wording;

use std::sync::Arc;

use axum::Router;
use keyturn_config::PublicUrl;
use keyturn_core::refusal::Reason;
use keyturn_engine::Engine;
use tokio::net::TcpListener;

pub use crate::inbox::{action_url, invite_url};
pub use crate::metrics::serve_metrics;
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
    connections::serve(listener, router, engine.stopped()).await;
    Ok(())
}

fn router(app: App) -> Router {
    let routes = api::routes(&app.url.path)
        .merge(inbox::routes())
        .merge(mcp::routes(&app))
        .route("/metrics", axum::routing::get(metrics::for_operators))
        .method_not_allowed_fallback(async || {
            Problem::from(Reason::MethodNotAllowed.because("This route does not take that method. See /openapi.json."))
        });
    // A proxy may pass the public path on, or strip it.
    let routes = match app.url.path.as_str() {
        "" => routes,
        path => routes.clone().nest(path, routes).route(&format!("{path}/"), axum::routing::get(inbox::home)),
    };
    routes
        .fallback(async || Problem::from(Reason::RouteUnknown.because("There is no such route. See /openapi.json.")))
        .layer(axum::middleware::from_fn_with_state(Arc::default(), sign_ins::bound))
        .with_state(app)
}
