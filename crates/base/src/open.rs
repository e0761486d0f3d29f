//! A public name that a later release may have added. An auditor's verifier is often older than the gate.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Open<T> {
    Known(T),
    Later(String),
}

impl<T: Copy> Open<T> {
    pub fn known(&self) -> Option<T> {
        if let Self::Known(known) = self { Some(*known) } else { None }
    }
}

impl<T> From<T> for Open<T> {
    fn from(known: T) -> Self {
        Self::Known(known)
    }
}

impl<T: std::fmt::Display> std::fmt::Display for Open<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Known(known) => known.fmt(f),
            Self::Later(name) => f.pad(name),
        }
    }
}
