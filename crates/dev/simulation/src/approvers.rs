//! Approvers who approve in advance, think better of it, and change calls.

use std::time::Duration;

use keyturn_base::keys::Keyring;
use keyturn_core::machine::Command;
use keyturn_core::model::{Action, Signed, StandingTerms};
use keyturn_core::rules::Caller;
use keyturn_core::shared::{SharedState, entries};
use keyturn_core::standing::{self, Grantor};
use serde_json::json;

use crate::history::History;
use crate::rules::{COST, PEOPLE, key};

impl History {
    /// Whether anybody did something.
    pub fn act_as_an_approver(&mut self) -> bool {
        let waiting = self.database.rows.values().filter(|row| row.action.approval.is_some() && !row.action.sealed);
        let action = self.random.choice(waiting.map(|row| row.action.clone()).collect::<Vec<_>>());
        match (self.random.u8(..100), action) {
            (0..25, _) => self.grant(),
            (25..28, _) => self.revoke(),
            (28..36, Some(action)) if action.amendments.is_empty() => self.amend(&action),
            _ => return false,
        }
        true
    }

    fn grant(&mut self) {
        let (person, approval) =
            (PEOPLE[self.random.usize(..PEOPLE.len())], ["finance", "manager", "second"][self.random.usize(..3)]);
        let (call, life) = (self.calls[0].clone(), Duration::from_secs(self.random.u64(2..120)));
        let like_it = StandingTerms::like(
            &call,
            (person, approval),
            vec!["finance".into(), "second".into()],
            &[],
            self.time + life,
        );
        // One limit binds at a time, and mostly at the second call, so that a short run meets each.
        let calls = 1 + self.random.u32(0..5) / 4;
        let max_cost = self.random.bool().then(|| (COST * u64::from(calls)).into());
        let max_uses = if max_cost.is_some() { 4 } else { calls };
        let terms = StandingTerms { max_uses, max_cost, ..like_it.unwrap() };
        let signed = Signed::by(key(person), &json!(terms));
        let id = standing::id_of(&signed, &SharedState::default());
        let keys = vec![entries::granted(&id).key, entries::standing("t", "agent", &call.tool, Some("default")).key];
        if self.edit_standing(keys, |grantor, shared| {
            grantor.grant(&Caller::Person(person.to_owned()), &signed, shared).is_ok()
        }) {
            self.auditor.standing.insert(id, terms);
            let actions: Vec<_> = self.database.rows.values().map(|row| row.action.clone()).collect();
            actions.iter().filter(|action| !action.sealed).for_each(|action| self.send(action, Command::Covered));
        }
    }

    fn revoke(&mut self) {
        let Some(id) = self.random.choice(self.auditor.standing.keys().cloned().collect::<Vec<_>>()) else { return };
        let entry = entries::granted(&id);
        let Some(granted) = self.database.load(vec![entry.key.clone()]).get(&entry).unwrap() else { return };
        if self
            .edit_standing(vec![granted.place.clone()], |grantor, shared| grantor.revoke(&id, &granted, shared).is_ok())
        {
            self.meet("standing revoked");
            self.auditor.standing.remove(&id);
        }
    }

    fn edit_standing(&mut self, keys: Vec<String>, edit: impl FnOnce(&Grantor<'_>, &mut SharedState) -> bool) -> bool {
        let (node, mut shared) = (self.any_node(), self.database.load([standing::reads(), keys].concat()));
        let grantor = Grantor {
            directory: self.nodes[node].rules.directory(),
            gate_keys: &Keyring::default(),
            now: self.clock(node),
        };
        edit(&grantor, &mut shared).then(|| self.database.write_shared(shared)).is_some()
    }

    /// The changed call is so small that the policy by itself would ask for no approval of its size.
    fn amend(&mut self, action: &Action) {
        let (Some(approval), person) = (&action.approval, PEOPLE[self.random.usize(..PEOPLE.len())]) else { return };
        let statement = json!({
            "type": "keyturn.amend.v1", "deployment": "simulation", "person": person, "action": action.digest,
            "decision": approval.decision, "expires_at": approval.expires_at,
            "changes": {"large": false, "order": self.random.u8(..5)},
        });
        let signed = Box::new(Signed::by(key(person), &statement));
        self.send(action, Command::Amend { by: Caller::Person(person.to_owned()), signed });
    }
}
