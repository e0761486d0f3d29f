//! What actions share. The store loads the entries that a step may read, and commits their changes with it.

pub mod accounts;
mod brake;
pub mod entries;
pub mod expiry;
mod guards;
mod in_force;
mod open_calls;
mod repeats;
pub mod restore;
mod spending;
mod state;
mod values;

pub use self::accounts::{Account, TASK_BUDGET, accounts};
pub use self::brake::{Brake, BrakeOutcome, BrakeTerms, SET_FOR_TAMPERING};
pub use self::entries::{is_never_guessed, is_read_by_all, public_part};
pub use self::guards::LastSeen;
pub use self::in_force::require_rules_in_force;
pub use self::open_calls::OpenCalls;
pub use self::repeats::RepeatCounter;
pub use self::restore::{Restore, SET_BY};
pub use self::spending::Spending;
pub use self::state::{Entry, RESTRICTIONS, SharedState, entry, is_restriction};
pub use self::values::{Granted, OnceHolder, Prepared, Rules, Turn, Undelivered, Veto};
