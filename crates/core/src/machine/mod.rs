//! The state machine: an action, a command and the world in; the next action, its events and an effect out.
//!
//! The caller commits the action, the events and the shared state together, and only then carries out the effect.

mod checks;
mod command;
mod commands;
mod context;
pub mod reads;
mod stepping;
mod transitions;

pub use self::checks::{FETCH_TIMEOUT, Fetched};
pub use self::command::Command;
pub use self::commands::{
    CANNOT_TELL, ClaimTerms, Newcomers, Report, Resolution, Submission, Unkeyed, submit, take_over,
};
pub use self::context::{Effect, Step, World, require_rules_in_force};
pub use self::stepping::step;
pub use self::transitions::{ABSENCE_TIMEOUT, RESEND_HELD};
