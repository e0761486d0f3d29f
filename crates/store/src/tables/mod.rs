//! A file for each table. Every query is written once, for both databases.

pub mod actions;
mod alarms;
mod counts;
mod erasure;
mod gate_facts;
mod handle;
mod identities;
mod ledger;
mod listing;
mod nodes;
mod outbox;
mod outgoing;
mod restores;
mod search;
pub mod shared;
mod signatures;
mod waiting;

pub use self::actions::{ActionRow, Wake};
pub use self::counts::Counts;
pub use self::handle::Tables;
pub use self::identities::{EnrolError, EnrolmentRow, SecretRow};
pub use self::ledger::{AppendBatch, Appended, LedgerRow, Listing};
pub use self::listing::{Filter, Page, Visibility};
pub use self::outbox::NoticeBatch;
pub use self::outgoing::{Notice, Outgoing, QueuedEntry};
pub use self::search::{Among, Candidate, Scope, Sought};
