//! Provetrail records, suite 0.1.0-draft: one signed stream of events for each action.

mod cbor;
mod checkpoint;
mod containment;
mod envelope;
mod failure;
mod governance;
mod merkle;
mod sealed_run;
mod stream;

pub use envelope::Envelope;
pub use failure::Failure;
pub use sealed_run::{Verified, read_events, verify};
pub use stream::Stream;
