//! The ways from one state to the next, which several commands take.

mod absence;
mod arm;
mod decide;
mod defer;
mod end;
mod remind;
mod retry;

pub use self::absence::ABSENCE_TIMEOUT;
