//! The checks on an action's content: facts in, a ruling out.

mod arguments;
mod cedar_schema;
mod cost;
mod mentions;
mod names;
mod policy;
mod rule;
mod ruling;
mod shape;
mod values;

pub use arguments::ArgumentSchema;
pub use cost::CostRule;
pub use policy::{Policy, ToolProfile, Vocabulary};
pub use rule::PolicyError;
pub use ruling::Subject;

#[cfg(test)]
mod tests;
