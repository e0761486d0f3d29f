//! The ways into the gate.

mod bad_input;
mod commands;
mod hook;
pub mod inbox;
mod inbox_tabs;
mod limits;
pub mod mcp;
mod search;
mod snapshots;
