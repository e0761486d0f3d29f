//! Black-box tests: the built binary, real HTTP and a real database.

#![cfg(test)]

mod actions;
mod approvals;
mod browser;
mod containment;
mod doors;
mod evidence;
mod facts;
mod identity;
mod operations;
mod support;
