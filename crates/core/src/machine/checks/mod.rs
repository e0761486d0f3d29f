//! What an action must pass, at its submission and again before its arming. `order` names each check.

mod brakes;
mod halt;
mod order;
mod quorum;
mod reserve;
mod signals;

pub(crate) use self::halt::Halt;
pub(crate) use self::order::Cleared;
pub use self::signals::{FETCH_TIMEOUT, Fetched};
