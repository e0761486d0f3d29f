//! The checks on an action's content: facts in, a ruling out.

mod arguments;
mod cedar_schema;
mod cost;
mod effort;
mod mentions;
mod names;
mod pattern;
mod policy;
mod rule;
mod ruling;
pub mod scanner;
mod shape;
mod sloppy;
mod values;

pub use arguments::ArgumentSchema;
pub use cost::CostRule;
pub use policy::{Policy, ToolProfile, Vocabulary};
pub use rule::PolicyError;
pub use ruling::{Matched, Subject};

#[cfg(test)]
mod tests;
