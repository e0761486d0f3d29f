//! A file for each thing that can happen to an action.

mod answered;
mod cancel;
mod claim;
mod lookup;
mod read_back;
mod recheck;
mod resolve;
mod resume;
pub mod submit;
mod tick;
mod vote;

pub use self::claim::{ClaimTerms, Report};
pub use self::lookup::CANNOT_TELL;
pub use self::recheck::Newcomers;
pub use self::resolve::Resolution;
pub use self::submit::{Submission, Unkeyed, submit, take_over};
