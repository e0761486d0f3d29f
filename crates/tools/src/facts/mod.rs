//! A fact: what a read tool is asked for it, and what the answer comes to.

mod fact;
mod field;
mod scalars;
mod spec;

pub use self::fact::{Fact, Fit, Lack};
pub use self::field::{Field, FieldKind};
pub use self::spec::FactSpec;
