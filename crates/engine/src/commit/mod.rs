//! From a command to a durable step, and from there to its effect.

mod apply;
mod committer;
mod dispatcher;
mod foresight;
mod lookups;
mod observer;
mod paused;
mod refusals;
mod stepper;
mod unsaved;
mod waiters;

pub use self::committer::Committer;
pub(crate) use self::committer::Uncommitted;
pub use self::dispatcher::Dispatcher;
pub use self::lookups::Lookups;
pub use self::observer::Observer;
pub use self::refusals::RefusalLog;
pub use self::unsaved::UnsavedAnswers;
pub use self::waiters::{Subscription, Waiters};
