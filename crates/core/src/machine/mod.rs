//! The state machine: an action, a command and the world in; the next action, its events and an effect out.
//!
//! The caller commits the action, the events and the shared state together, and only then carries out the effect.

mod checks;
mod command;
mod commands;
mod commit;
mod context;
mod input;
mod stepping;
mod transitions;

pub use self::checks::{FETCH_TIMEOUT, Fetched};
pub use self::command::Command;
pub use self::commands::{
    ClaimTerms, Newcomers, Report, Submission, Unkeyed, reads_of_submission, submit, take_over, wants_facts,
};
pub use self::commit::{Commit, Version};
pub use self::context::{Effect, NoStep, Step, World};
pub use self::input::{Input, Steps, Successor};
pub use self::stepping::{reads_of_command, step};
pub use self::transitions::ABSENCE_TIMEOUT;

#[cfg(test)]
mod rig;
