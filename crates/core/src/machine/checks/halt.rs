//! How the checks end short of a clearance.

use crate::model::{Denial, Refusal};

/// Why the checks did not all pass.
pub(crate) enum Halt {
    Denial(Denial),
    AwaitSignals,
    /// The gate could not check. Nothing is committed.
    Failure(Refusal),
}

impl From<Denial> for Halt {
    fn from(denial: Denial) -> Self {
        Self::Denial(denial)
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Failure(refusal)
    }
}
