//! Running a gate: faults, upgrades, restores and several nodes.

mod acknowledging;
mod doctor;
mod faults;
mod operators;
mod postgres;
mod postgres_connections;
mod reloads;
mod restores;
mod stored_data;
mod telemetry;
