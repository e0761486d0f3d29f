//! Votes, receipts and pauses, and how people learn of them.

mod approval;
mod deferral;
mod email;
mod resuming;
mod signals;
mod webhooks;
