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
mod bundles;
mod claims;
mod command_tools;
mod commands;
mod deferral;
mod doctor;
mod email;
mod erasure;
mod fences;
mod forgery;
mod formats;
mod hook;
mod http_apis;
mod inbox;
mod ledger;
mod limits;
mod mcp;
mod operators;
mod postgres;
mod record;
mod resuming;
mod rotation;
mod running;
mod sight;
mod signals;
mod snapshots;
mod stored_data;
mod submission;
mod support;
mod tasks;
mod telemetry;
mod verifier;
mod webhooks;
