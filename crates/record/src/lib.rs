//! Provetrail records, suite 0.1.0-draft: a signed stream of events for each action, and a ledger for each tenant.

mod audit;
pub mod bundle;
mod cbor;
mod checkpoint;
mod containment;
mod envelope;
mod failure;
mod governance;
pub mod ledger;
pub mod merkle;
pub mod proofs;
mod redaction;
mod sealed_run;
mod story;
mod stream;

pub use audit::Account;
pub use checkpoint::Checkpoint;
pub use envelope::{Envelope, decode_stream};
pub use failure::Failure;
pub use redaction::redact;
pub use sealed_run::{Verified, read_events, sign_again, verify};
pub use stream::Stream;
