//! The checks on an action's content: a call in, a ruling out.

mod cedar;
pub mod scanner;
mod schema;

pub use self::cedar::{Matched, Policy, PolicyError, Subject, ToolProfile, Vocabulary};
pub use self::schema::{ArgumentSchema, CostRule, Field, Shape};

#[cfg(test)]
mod tests;
