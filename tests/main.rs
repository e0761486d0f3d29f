//! Black-box tests: the built binary, real HTTP and a real database.

#![cfg(test)]

mod absence;
mod airline;
mod approval;
mod authoring;
mod bad_input;
mod brakes;
mod browser;
mod budgets;
mod commands;
mod deferral;
mod email;
mod erasure;
mod fences;
mod formats;
mod inbox;
mod ledger;
mod operators;
mod postgres;
mod record;
mod resuming;
mod rotation;
mod running;
mod sight;
mod signals;
mod submission;
mod support;
mod tasks;
mod verifier;
mod webhooks;
