//! All that leaves the gate, and the one path to tools. A call takes a `Fence`, which only an arming makes.

mod credential;
mod endpoint;
mod expectation;
mod form;
mod http_tool;
mod issuer;
mod mailer;
mod readback;
mod request;
mod spec;
pub mod template;
mod transport;
mod webhook;

pub use credential::Credential;
pub use endpoint::Endpoint;
pub use http_tool::{Call, HttpTool};
pub use issuer::fetch_receipt;
pub use mailer::{Mail, Mailer};
pub use spec::{HttpSpec, ReadbackSpec, SpecError};
pub use transport::tls_provider;
pub use webhook::{Undelivered, WebhookSecret, post_webhook};
