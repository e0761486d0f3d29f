//! The votes that stand so far.

use std::collections::BTreeMap;

use keyturn_base::keys::KeyId;

#[derive(Default)]
pub struct Votes {
    pub(crate) approvers: BTreeMap<String, KeyId>,
    pub(crate) holders: BTreeMap<KeyId, String>,
    pub(crate) is_met: bool,
    pub(crate) is_refused: bool,
}

impl Votes {
    pub fn start_anew(&mut self) {
        (self.approvers, self.is_met) = Default::default();
    }

    pub fn lapse(&mut self, person: &str) {
        self.is_met &= self.approvers.remove(person).is_none();
    }

    pub fn clear_the_way(&self) -> bool {
        self.is_met && !self.is_refused
    }
}
