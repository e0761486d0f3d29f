//! Email and webhooks. A step writes its notices to the outbox, and the sender takes them from there.

mod channel;
mod channels;
mod progress;
mod sender;
mod wording;

pub use self::channels::email::{is_mail, of_enrolment};
pub use self::channels::of_step;
pub use self::progress::SHORTEST_BACKOFF;
pub use self::sender::Notifier;
pub use self::wording::{Announcement, EmailContent, Wording};
