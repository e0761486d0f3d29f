//! All that leaves the gate, and the one path to tools. A call takes a `Fence`, which only an arming makes.

mod command;
mod credential;
mod endpoint;
mod executor;
mod expectation;
mod form;
mod http_tool;
mod issuer;
mod mailer;
pub mod mcp;
mod oauth;
mod process;
mod readback;
mod request;
mod spec;
pub mod template;
mod transport;
mod webhook;

pub use command::CommandTool;
pub use credential::Credential;
pub use endpoint::Endpoint;
pub use executor::{Call, Executor};
pub use http_tool::HttpTool;
pub use issuer::fetch_receipt;
pub use mailer::{Mail, Mailer};
pub use oauth::OAuthClient;
pub use process::Launcher;
pub use readback::ReadbackTemplate;
pub use spec::{CommandSpec, HttpSpec, ReadbackSpec, SpecError};
pub use transport::tls_provider;
pub use webhook::{Undelivered, WebhookSecret, post_webhook};
