//! The REST API. A route and its OpenAPI entry are registered together.

mod actions;
mod claims;
mod commands;
mod containment;
mod discovery;
mod evidence;
mod ledger;
mod recovery;
mod standing;
mod view;
mod votes;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use bytes::Bytes;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::http::ProblemDocument;

#[derive(OpenApi)]
#[openapi(
    info(title = "Keyturn", description = "A gate between AI agents and the tools that change the world."),
    components(schemas(ProblemDocument)),
    security(("bearer" = [])),
)]
struct Api;

/// `path` is that of the public URL.
pub fn routes(path: &str) -> Router<App> {
    let (router, mut api) = OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(actions::submit, actions::list))
        .routes(routes!(actions::show))
        .routes(routes!(actions::prepare))
        .routes(routes!(commands::receipts))
        .routes(routes!(containment::set_brake, containment::brakes))
        .routes(routes!(containment::lift_brake))
        .routes(routes!(containment::budgets))
        .routes(routes!(containment::create_task))
        .routes(routes!(recovery::recovery))
        .routes(routes!(votes::vote))
        .routes(routes!(votes::amend))
        .routes(routes!(standing::grant, standing::list))
        .routes(routes!(standing::revoke))
        .routes(routes!(commands::cancel))
        .routes(routes!(commands::resume))
        .routes(routes!(commands::resolve))
        .routes(routes!(commands::acknowledge))
        .routes(routes!(commands::erase))
        .routes(routes!(claims::claim))
        .routes(routes!(claims::report))
        .routes(routes!(ledger::events))
        .routes(routes!(ledger::checkpoint))
        .routes(routes!(ledger::inclusion))
        .routes(routes!(ledger::consistency))
        .routes(routes!(ledger::record_inclusion))
        .routes(routes!(evidence::check_fence))
        .routes(routes!(evidence::record))
        .routes(routes!(evidence::events))
        .routes(routes!(evidence::jwks))
        .routes(routes!(discovery::tools))
        .routes(routes!(discovery::me))
        .routes(routes!(discovery::health))
        .routes(routes!(discovery::readiness))
        .split_for_parts();
    describe_what_all_routes_share(&mut api);
    api.servers = (!path.is_empty()).then(|| vec![utoipa::openapi::Server::new(path)]);
    let document = Bytes::from(api.to_json().unwrap_or_default());
    router.route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], document)))
}

fn describe_what_all_routes_share(api: &mut utoipa::openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem = ResponseBuilder::new()
        .description("The request was not carried out")
        .content("application/problem+json", content)
        .build();
    for item in api.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.tags = None;
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
        }
    }
}
