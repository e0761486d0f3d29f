//! What policy is told of the action's task, and what a success adds to that.

use std::collections::BTreeMap;

use crate::machine::context::{Machine, Progress};
use crate::model::{Action, Memory, Refusal, Remembered};
use crate::rules::Directory;
use crate::shared::entries;

/// Any step may end the action in success.
pub(crate) fn reads_to_remember<'a>(action: &'a Action, directory: &'a Directory) -> impl Iterator<Item = String> {
    directory.knowledge_of(&action.tool).remembers.iter().map(|set| entries::memory(action, set).key)
}

pub(super) fn reads_to_recall(action: &Action, directory: &Directory) -> Vec<String> {
    directory.knowledge_of(&action.tool).recalls.iter().map(|set| entries::memory(action, set).key).collect()
}

impl Machine<'_> {
    pub(super) fn recall(&self) -> Result<BTreeMap<String, Memory>, Refusal> {
        let mut sets = BTreeMap::new();
        for set in &self.world.directory.knowledge_of(&self.action.tool).recalls {
            sets.insert(set.clone(), self.world.shared.get(&entries::memory(&self.action, set))?.unwrap_or_default());
        }
        Ok(sets)
    }

    pub(crate) fn remember(&mut self) -> Progress {
        let remembered = self.world.evaluation.remembered(self.action.result.as_ref(), self.action.fact_values());
        for Remembered { set, values, is_fixed } in remembered {
            let entry = entries::memory(&self.action, &set);
            let mut memory = self.world.shared.get(&entry)?.unwrap_or_default();
            let (was_incomplete, places) = (memory.is_incomplete, memory.add(values.as_deref()));
            if !places.is_empty() || memory.is_incomplete != was_incomplete {
                self.world.shared.set(entry, &memory);
            }
            self.action.remembered.extend((!is_fixed && !places.is_empty()).then_some((set, places)));
        }
        Ok(())
    }
}
