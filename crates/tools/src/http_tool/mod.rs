//! A tool that is an HTTP API.

mod form;
mod preview;
mod request;
mod tool;

pub use self::preview::Preview;
pub use self::tool::HttpTool;
