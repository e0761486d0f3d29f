//! The one path to tools. A call takes a `Fence`, which only an arming makes.

mod credential;
mod expectation;
mod form;
mod http_tool;
mod issuer;
mod readback;
mod request;
mod spec;
pub mod template;
mod transport;

pub use credential::Credential;
pub use http_tool::{Call, HttpTool};
pub use issuer::IssuerEndpoint;
pub use spec::{HttpSpec, ReadbackSpec, SpecError};
pub use transport::tls_provider;
