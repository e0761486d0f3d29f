//! Who has asked for an erasure, and why.

use keyturn_core::events::Kind;
use keyturn_core::rules::Caller;
use keyturn_record::Envelope;

/// Who erases, and why.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub(crate) by: Option<&'a Caller>,
    pub(crate) reason: &'a str,
    /// Whether a reason to cancel, resume or resolve goes too. What a person has signed always does.
    pub(crate) takes_reason: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<'a> Order<'a> {
    pub(crate) fn new(by: Option<&'a Caller>, reason: &'a str) -> Self {
        Self { by, reason, takes_reason: &|_| false }
    }

    pub(crate) fn takes(&self, event: &Envelope) -> bool {
        [Kind::VoteCast, Kind::StandingApplied, Kind::Amended].into_iter().any(|kind| event.is(kind))
            || event.words().is_some_and(self.takes_reason)
    }
}
