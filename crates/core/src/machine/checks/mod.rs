//! What an action must pass, at its submission and again before its arming. `order` names each check.

pub mod brakes;
mod halt;
mod order;
pub mod quorum;
pub mod reserve;
pub mod signals;

pub(crate) use self::halt::Halt;
pub(crate) use self::order::{Cleared, reads_to_decide};
pub use self::signals::{FETCH_TIMEOUT, Fetched};
