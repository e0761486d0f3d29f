//! A tool's arguments: their schema, their shape and their cost.

mod arguments;
mod cost;
mod effort;
mod pattern;
mod shape;
mod sloppy;
mod walk;

pub use self::arguments::ArgumentSchema;
pub use self::cost::CostRule;
pub use self::shape::{Field, Shape};
