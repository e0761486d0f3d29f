//! An action's state, with what it has only in that state.

use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};

use super::decision::ArgumentError;
use super::state::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Phase {
    AwaitingApproval,
    AwaitingSignals {
        /// The issuers whose receipts it lacked, when it last recorded that.
        #[serde(default)]
        awaited_issuers: Vec<String>,
        #[serde(rename = "signals_since")]
        since: Option<Time>,
    },
    Deferred,
    AwaitingClaim,
    Ready,
    Executing,
    InDoubt,
    Succeeded {
        /// Readback confirmed the effect.
        verified: bool,
    },
    Failed,
    Returned {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        errors: Vec<ArgumentError>,
    },
    Expired,
    Blocked,
    Rejected,
    Cancelled,
    Superseded {
        successor: String,
    },
}

impl Phase {
    pub fn state(&self) -> State {
        match self {
            Self::AwaitingApproval => State::AwaitingApproval,
            Self::AwaitingSignals { .. } => State::AwaitingSignals,
            Self::Deferred => State::Deferred,
            Self::AwaitingClaim => State::AwaitingClaim,
            Self::Ready => State::Ready,
            Self::Executing => State::Executing,
            Self::InDoubt => State::InDoubt,
            Self::Succeeded { .. } => State::Succeeded,
            Self::Failed => State::Failed,
            Self::Returned { .. } => State::Returned,
            Self::Expired => State::Expired,
            Self::Blocked => State::Blocked,
            Self::Rejected => State::Rejected,
            Self::Cancelled => State::Cancelled,
            Self::Superseded { .. } => State::Superseded,
        }
    }

    pub fn is_verified(&self) -> bool {
        matches!(self, Self::Succeeded { verified: true })
    }

    pub fn errors(&self) -> &[ArgumentError] {
        if let Self::Returned { errors } = self { errors } else { &[] }
    }

    pub fn successor(&self) -> Option<&str> {
        if let Self::Superseded { successor } = self { Some(successor) } else { None }
    }

    /// Since when it has waited for receipts.
    pub(crate) fn signals_since(&self) -> Option<Time> {
        if let Self::AwaitingSignals { since, .. } = self { *since } else { None }
    }
}
