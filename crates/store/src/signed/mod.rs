//! What the gate has signed. Nothing leaves here unverified.

mod actions;
mod gate_keys;

pub use self::actions::{Acknowledgement, ActionRepo, Stored, VerifiedAction};
pub use self::gate_keys::{GateKeys, RETIREMENT_TYPE, Retirement, chain, statement};
