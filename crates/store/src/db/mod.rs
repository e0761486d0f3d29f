//! Connecting, locking and committing, on SQLite and on PostgreSQL.

mod database;
mod direct;
mod going_back;
mod high_water;
mod insert;
mod migrations;
mod postgres;
mod readers;
mod sqlite;
mod statement;
mod terms;
mod transaction;

pub use self::database::Database;
pub(crate) use self::going_back::{Evidence, note};
pub use self::high_water::{Mark, Owner};
pub use self::insert::Insert;
pub use self::migrations::SCRIPTS;
pub use self::sqlite::back_up;
pub use self::statement::{Parameter, Statement};
pub use self::terms::{Access, Location, Locks, News, Row, SWEEP_EVERY};
pub use self::transaction::Transaction;
