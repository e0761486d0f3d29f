//! Actions, their signed formats and the state machine. Nothing here does I/O, reads a clock or draws a random number.

#[macro_use]
mod names;

pub mod action;
pub mod approval;
pub mod books;
pub mod brake;
pub mod budget;
pub mod call;
pub mod canonical;
pub mod crontab;
pub mod decision;
pub mod digest;
pub mod directory;
pub mod document;
pub mod enrolment;
pub mod erasure;
pub mod event;
pub mod fence;
pub mod jws;
pub mod keys;
pub mod loose_json;
pub mod machine;
pub mod marks;
pub mod notice;
pub mod passkey;
mod phrases;
pub mod proof;
pub mod queue;
pub mod receipt;
pub mod refusal;
pub mod reply;
pub mod restore;
pub mod state;
mod streak;
pub mod task;
pub mod text;
pub mod time;
pub mod vote;
