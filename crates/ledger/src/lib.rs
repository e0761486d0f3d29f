//! Each tenant's ledger, and what is done to sealed records: listing, export and erasure.

mod append;
mod damage;
mod entry;
mod erasure;
mod export;
mod ledger;
mod proofs;
mod restrictions;
mod tree;

pub use self::append::WAIT_BUCKETS;
pub use self::damage::damaged;
pub use self::entry::{LedgerEntry, seal_entry};
pub use self::erasure::{Eraser, Matches};
pub use self::export::{Export, Part, Selection};
pub use self::ledger::Ledger;
pub use self::restrictions::Tampering;
pub use self::tree::Tree;
