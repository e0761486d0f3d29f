//! A node, and what it may do next.

use std::sync::Arc;

use keyturn_base::time::Time;
use keyturn_core::machine::{Command, Effect};
use keyturn_core::model::{Observation, Reading};

use crate::database::Row;
use crate::rules::Rules;

#[derive(Clone)]
pub struct Node {
    pub rules: Rules,
    pub booted_at: Time,
    pub skew: i64,
    pub frozen_until: Time,
}

pub enum Task {
    Load {
        id: String,
        command: Command,
    },
    /// With no command, it is the submission, with any facts that were looked up ahead of it.
    Commit {
        row: Row,
        command: Option<Command>,
        facts: Option<Arc<Observation>>,
        rules: Rules,
    },
    /// A lookup that has read whose turn it was. After a restore, it follows the tool's own answer.
    Observe {
        row: Row,
        turn: (Option<String>, bool),
        reading: Option<Reading>,
    },
    Release {
        row: Row,
        effect: Effect,
    },
    /// A request in the network. `caller` is the attempt that still waits for its answer.
    Arrive {
        row: Row,
        sent_at: Time,
        caller: Option<u32>,
    },
}

impl Task {
    pub fn command(id: &str, command: Command) -> Self {
        Self::Load { id: id.to_owned(), command }
    }

    pub fn is_on_its_node(&self) -> bool {
        !matches!(self, Self::Arrive { .. })
    }
}
