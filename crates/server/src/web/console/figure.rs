//! A count that says when it is only a lower bound.

use std::fmt;

use keyturn_core::model::State;
use keyturn_store::Counts;

use crate::wording::grouped;

#[derive(Clone, Copy)]
pub struct Figure {
    pub count: i64,
    pub is_whole: bool,
}

impl Figure {
    pub const ZERO: Self = Self { count: 0, is_whole: true };

    /// Of these states, or with none of all.
    pub fn of(counts: &Counts, states: &[State]) -> Self {
        let chosen = counts.by_state.iter().filter(|(state, _)| states.is_empty() || states.contains(state));
        Self { count: chosen.map(|(_, count)| *count).sum(), is_whole: counts.is_whole }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, is_whole: self.is_whole && other.is_whole }
    }

    /// "1 action", "2 actions".
    pub fn with_noun(&self, noun: &str) -> String {
        format!("{self} {noun}{}", if self.count == 1 && self.is_whole { "" } else { "s" })
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", grouped(self.count), if self.is_whole { "" } else { "+" })
    }
}
