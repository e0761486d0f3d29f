//! How the checks end short of a clearance.

use keyturn_base::digest::Digest;

use crate::model::{Denial, Refusal};

/// Why the checks did not all pass.
pub(crate) enum Halt {
    Denial(Denial),
    AwaitSignals,
    Facts(Wait),
    /// The gate could not check. Nothing is committed.
    Failure(Refusal),
}

/// Why the facts will not do yet.
pub(crate) enum Wait {
    LookUp,
    /// Another action has the turn on this lookup.
    Busy(Digest),
    /// Another has had its turn since the lookup began.
    Overtaken,
    Unavailable(String),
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
