//! Email and webhooks. A step writes its notices to the outbox, and the sender takes them from there.

mod channels;
mod lane;
mod progress;
mod recipients;
mod sender;
mod wording;

pub use self::lane::Lane;
pub use self::progress::SHORTEST_BACKOFF;
pub use self::recipients::{of_enrolment, of_step};
pub use self::sender::Notifier;
pub use self::wording::{Announcement, EmailContent, Wording};
