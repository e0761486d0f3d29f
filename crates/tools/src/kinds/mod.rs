//! The kinds of tool, a file for each, behind the one way to call them.

mod agent;
mod command;
mod executor;
mod http;
mod kind;
mod mcp;
mod shown;

pub use self::agent::AgentTool;
pub use self::executor::Executor;
pub(crate) use self::shown::{Shown, is_stray, of_error};
