//! What the machine asks about a document, which the engine has evaluated under the config in force.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use keyturn_base::digest::Digest;
use keyturn_base::passkey::Passkey;
use keyturn_base::time::Time;

use super::action::Action;
use super::decision::{Consent, Denial};
use super::receipt::Signal;
use super::vote::Vote;
use crate::rules::Directory;

/// What policy is told besides the document.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyContext {
    pub signals: BTreeMap<String, Signal>,
    /// The route that the action came by, or nothing.
    pub route: String,
    pub open_routes: BTreeSet<String>,
}

impl PolicyContext {
    pub fn new(action: &Action, signals: BTreeMap<String, Signal>, directory: &Directory, now: Time) -> Self {
        Self {
            signals,
            route: action.routes.last().cloned().unwrap_or_default(),
            open_routes: directory.open_routes(now),
        }
    }
}

/// What follows from valid arguments.
#[derive(Clone, Debug)]
pub struct Charge {
    pub cost: BigDecimal,
    /// The hash of the name of the real-world effect.
    pub once_per: Option<Digest>,
}

/// One action's document, evaluated under the config in force. Every question is pure.
pub trait Evaluated {
    /// The error is why the document cannot be sent as it is: an unknown or changed tool, or bad arguments.
    fn charge(&self) -> Result<&Charge, &Denial>;

    fn findings(&self) -> &[&'static str];

    fn ruling(&self, policy_context: &PolicyContext) -> Result<Consent, Denial>;

    /// An evaluation may have checked the signature already.
    fn is_signed(&self, vote: &Vote, enrolled: Option<&Passkey>) -> bool {
        vote.is_signed(enrolled)
    }
}
