//! A node, and what it may do next.

use keyturn_base::time::Time;
use keyturn_core::machine::{Command, Effect};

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
    /// With no command, it is the submission.
    Commit {
        row: Row,
        command: Option<Command>,
        rules: Rules,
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
