//! What the gate looks up for itself.

mod authoring;
mod budgets;
mod freshness;
mod lookups;
mod memory;
mod overruns;
pub mod shop;
mod sight;
