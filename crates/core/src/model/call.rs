//! What the gate can learn from a tool.

use std::time::Duration;

use keyturn_base::named_enum;

use super::reply::Reply;

/// How one attempt ended. A `why` is the gate's own words, and holds nothing of the request.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The tool surely did not act, and may later: no connection, or a 429.
    NotTaken {
        why: String,
        retry_after: Option<Duration>,
    },
    Accepted(Reply),
    Refused(Reply),
    /// The tool answered with an error, or with what cannot be judged, and may have acted.
    Faulted {
        why: String,
        reply: Reply,
        retry_after: Option<Duration>,
    },
    /// Nothing was sent, since the tool is no longer the one that was pinned.
    Changed,
    /// The tool may have acted.
    Unanswered {
        why: String,
        retry_after: Option<Duration>,
    },
}

named_enum! {
    pub enum AnswerKind {
        NotTaken = "not_taken",
        Unanswered = "unanswered",
        Changed = "changed",
        Accepted = "accepted",
        Refused = "refused",
    }
}

impl Answer {
    pub fn kind(&self) -> AnswerKind {
        match self {
            Self::NotTaken { .. } => AnswerKind::NotTaken,
            Self::Unanswered { .. } | Self::Faulted { .. } => AnswerKind::Unanswered,
            Self::Changed => AnswerKind::Changed,
            Self::Accepted(_) => AnswerKind::Accepted,
            Self::Refused(_) => AnswerKind::Refused,
        }
    }

    pub fn why(&self) -> Option<&str> {
        match self {
            Self::NotTaken { why, .. } | Self::Unanswered { why, .. } | Self::Faulted { why, .. } => Some(why),
            _ => None,
        }
    }

    pub fn reply(&self) -> Option<&Reply> {
        match self {
            Self::Accepted(reply) | Self::Refused(reply) | Self::Faulted { reply, .. } => Some(reply),
            _ => None,
        }
    }

    pub fn not_taken(why: impl Into<String>) -> Self {
        Self::NotTaken { why: why.into(), retry_after: None }
    }

    pub fn faulted(why: impl Into<String>, reply: Reply) -> Self {
        Self::Faulted { why: why.into(), reply, retry_after: None }
    }

    /// It leaves open whether the tool acted.
    pub fn is_unclear(&self) -> bool {
        matches!(self, Self::Unanswered { .. } | Self::Faulted { .. })
    }

    pub fn unanswered(why: impl Into<String>) -> Self {
        Self::Unanswered { why: why.into(), retry_after: None }
    }
}

named_enum! {
    pub enum Finding {
        Present = "present",
        Mismatch = "mismatch",
        Absent = "absent",
        /// Its job is still going.
        Pending = "pending",
        /// Its job has ended with no effect.
        Refused = "refused",
        Unknown = "unknown",
    }
}

/// What one readback found, and the reply that showed it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub finding: Finding,
    pub reply: Option<Reply>,
}

impl Reading {
    pub const UNKNOWN: Self = Self { finding: Finding::Unknown, reply: None };
}

named_enum! {
    pub enum Resolution {
        Happened = "happened",
        Absent = "absent",
    }
}
