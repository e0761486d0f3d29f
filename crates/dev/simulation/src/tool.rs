//! The tool, and the truth about what it has done.

use std::collections::BTreeMap;
use std::time::Duration;

use keyturn_base::time::Time;
use keyturn_core::model::{Answer, Finding, Reading, Reply};

use crate::rules::{IDEMPOTENT_FOR, TOOLS};

/// The gate relies on `idempotent_for` leaving room for a slow network and a wrong clock. Past that the key is forgotten.
const MEMORY: Duration = IDEMPOTENT_FOR.saturating_add(LONGEST_DELAY).saturating_add(LONGEST_SKEW.saturating_mul(2));

#[derive(Default)]
pub struct Tool {
    /// When each action's effects happened.
    pub effects: BTreeMap<String, Vec<Time>>,
}

pub fn is_idempotent(tool: &str) -> bool {
    TOOLS.iter().any(|(name, is_keyed, _)| *name == tool && *is_keyed)
}

fn reply(status: u16) -> Reply {
    Reply::new(status, Default::default(), false)
}

impl Tool {
    pub fn has_acted(&self, id: &str) -> bool {
        self.effects.contains_key(id)
    }

    /// `mishap` picks a way to go wrong.
    pub fn take(&mut self, tool: &str, id: &str, now: Time, mishap: Option<u8>) -> Answer {
        match mishap {
            Some(0) => return Answer::NotTaken { why: "429".into(), retry_after: Some(Duration::from_secs(3)) },
            Some(1) => return Answer::Refused(reply(400)),
            Some(2) => return Answer::unanswered("500, before it acted"),
            _ => {}
        }
        let effects = self.effects.entry(id.to_owned()).or_default();
        if !is_idempotent(tool) || effects.last().is_none_or(|last| now.since(*last) > MEMORY) {
            effects.push(now);
        }
        match mishap {
            Some(3) => Answer::unanswered("500, after it acted"),
            Some(4) => Answer::Accepted(reply(202)),
            _ => Answer::Accepted(reply(200)),
        }
    }

    /// No replica still lags behind a call from before a restore.
    pub fn look_up(&self, id: &str, mishap: Option<u8>) -> Reading {
        self.read(id, mishap.filter(|mishap| *mishap < 2))
    }

    pub fn read(&self, id: &str, mishap: Option<u8>) -> Reading {
        match mishap {
            Some(0 | 1) => Reading::UNKNOWN,
            None if self.has_acted(id) => Reading { finding: Finding::Present, reply: Some(reply(200)) },
            // A replica that lags does not show the effect yet.
            _ => Reading { finding: Finding::Absent, reply: Some(reply(404)) },
        }
    }
}

/// A request that has been in the network for longer is lost.
pub const LONGEST_DELAY: Duration = Duration::from_secs(20);

/// How far a node's clock may be off, either way.
pub const LONGEST_SKEW: Duration = Duration::from_secs(15);
