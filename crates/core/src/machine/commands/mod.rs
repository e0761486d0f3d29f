//! A file for each thing that can happen to an action.

pub mod amend;
mod answered;
mod cancel;
mod claim;
mod lookup;
mod observed;
mod read_back;
mod recheck;
mod resolve;
mod resume;
pub mod submit;
mod tick;
pub mod vote;

pub use self::claim::{ClaimTerms, Report};
pub use self::recheck::Newcomers;
pub use self::submit::{Submission, Unkeyed, reads_of_submission, submit, take_over, wants_facts};
