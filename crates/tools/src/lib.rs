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
mod patience;
mod process;
mod readback;
mod request;
mod response;
mod setback;
mod spec;
pub mod template;
mod transport;
mod webhook;

pub use command::{CommandTool, WARDEN, run_warden};
pub use credential::Credential;
pub use endpoint::Endpoint;
pub use executor::{Call, Executor};
pub use http_tool::HttpTool;
pub use issuer::fetch_receipt;
pub use mailer::{Mail, Mailer};
pub use oauth::{OAuthClient, OAuthSpec};
pub use process::Launcher;
pub use readback::ReadbackTemplate;
pub use request::Trace;
pub use setback::{Backoff, Setback, Undelivered};
pub use spec::{CommandSpec, HttpSpec, ReadbackSpec, SpecError};
pub use transport::ignore_proxies;
pub use webhook::{WebhookSecret, WebhookSender};
