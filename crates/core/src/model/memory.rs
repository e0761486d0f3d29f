//! What a task has done, as sets of values.

use serde::{Deserialize, Serialize};

const MAX_VALUES: usize = 1000;
const MAX_VALUE_BYTES: usize = 1024;
/// Takes the place of an erased value, so that a set which had something still has.
const ERASED: &str = "keyturn:erased";

/// One set of one task. Values are only ever added at its end, so its length tells what it held earlier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub values: Vec<String>,
    /// It lacks a value that it should have, so no rule can rely on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_incomplete: bool,
}

/// What one success adds to a set.
pub struct Remembered {
    pub set: String,
    /// `None` where they cannot be read, as from a result that was cut.
    pub values: Option<Vec<String>>,
    /// The config wrote them out, so they are nobody's data, and an erasure leaves them.
    pub is_fixed: bool,
}

impl Memory {
    /// Gives the places of those that were new.
    pub fn add(&mut self, values: Option<&[String]>) -> std::ops::Range<usize> {
        let start = self.values.len();
        let mut known: std::collections::HashSet<String> = self.values.iter().cloned().collect();
        self.is_incomplete |= values.is_none();
        for value in values.unwrap_or_default() {
            if known.contains(value) {
                continue;
            }
            if self.values.len() == MAX_VALUES || value.len() > MAX_VALUE_BYTES {
                self.is_incomplete = true;
            } else {
                known.insert(value.clone());
                self.values.push(value.clone());
            }
        }
        start..self.values.len()
    }

    pub fn erase(&mut self, places: std::ops::Range<usize>) {
        self.values.iter_mut().take(places.end).skip(places.start).for_each(|value| ERASED.clone_into(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_set_is_whole_until_it_has_to_turn_a_value_down() {
        let (mut memory, values) = (Memory::default(), (0..1000).map(|n| n.to_string()).collect::<Vec<_>>());
        assert_eq!(memory.add(Some(&values)), 0..1000);
        assert_eq!((memory.add(Some(&values[..5])), memory.is_incomplete), (1000..1000, false));
        assert_eq!((memory.add(Some(&["more".to_owned()])), memory.is_incomplete), (1000..1000, true));
    }
}
