//! Black-box tests: the built binary, real HTTP and a real database.

#![cfg(test)]

mod airline;
mod approval;
mod bad_input;
mod browser;
mod commands;
mod formats;
mod inbox;
mod record;
mod resuming;
mod running;
mod sight;
mod submission;
mod support;
