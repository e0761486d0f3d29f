//! Votes, receipts and pauses, and how people learn of them.

pub mod amending;
mod approval;
mod deferral;
mod email;
mod resuming;
pub mod routing;
mod signals;
pub mod stages;
pub mod standing;
mod webhooks;
