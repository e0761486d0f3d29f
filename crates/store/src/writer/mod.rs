//! The one writer, which steps actions in batches.

mod batch;
mod changes;
mod gathering;

pub use self::batch::Writer;
pub use self::changes::{Changes, ReadSet};
