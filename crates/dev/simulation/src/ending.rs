//! What must hold once a history has settled.

use std::collections::BTreeSet;

use keyturn_base::keys::Keyring;
use keyturn_core::events::Kind;
use keyturn_core::model::{Action, Code, State};
use keyturn_core::rules::Readback;
use keyturn_record::Stream;

use crate::audit::{Verdict, readback, require};
use crate::database::Row;
use crate::history::History;
use crate::rules::{BUDGET, COST, key};

impl History {
    pub fn audit_the_end(&mut self) -> Verdict {
        self.auditor.check_acknowledged(&self.database)?;
        // A restore may have lost charges and `once_per` claims, and an action that had run may since have been stopped.
        let is_whole = self.auditor.outlived.is_empty();
        let (mut orders, mut successes) = (BTreeSet::new(), 0);
        for Row { action, document, .. } in self.database.rows.clone().into_values() {
            let effects = self.tool.effects.get(&action.id).map_or(0, Vec::len);
            require(action.sealed, "settling: an action is still open")?;
            require(effects <= 1, "promise 3: an effect happened twice")?;
            if action.state() == State::Succeeded {
                require(effects == 1, "promise 3: an action succeeded with no effect")?;
                require(
                    orders.insert(document.arguments["order"].as_u64()) || !is_whole,
                    "promise 3: a once_per effect happened twice",
                )?;
                successes += 1;
            } else if effects == 1 && !self.auditor.outlived.contains(&action.id) {
                require(action.code == Code::EffectAbsent, "promise 3: the gate denies an effect that happened")?;
                require(
                    action.alarm || readback(&action) != Readback::Settles,
                    "promise 3: a late effect raised no alarm",
                )?;
                self.meet(if action.alarm { "alarm after absent" } else { "effect after absent, with no readback" });
            }
            self.audit_record(&action)?;
        }
        let spent = self.database.shared.iter().find(|(key, _)| key.starts_with("spent/"));
        let spent = spent.map_or(0.into(), |(_, entry)| {
            serde_json::from_str::<keyturn_core::shared::Spending>(entry).unwrap().spent
        });
        let cost = successes * COST;
        require((cost <= BUDGET && spent == cost) || !is_whole, "promise 1: the budget is overspent or miscounted")?;
        require(
            self.database
                .shared
                .iter()
                .all(|(key, turn)| !key.starts_with("turn/") || !(turn.contains("holder") || turn.contains("waiting"))),
            "settling: a turn is still held or waited for",
        )?;
        require(
            self.database.shared.get("pending/t/agent").is_none_or(|count| count == "0"),
            "settling: paused actions are miscounted",
        )
    }

    fn audit_record(&mut self, action: &Action) -> Verdict {
        let record = &self.database.records[&action.id];
        let count = |kind| record.events.iter().filter(|event| event.kind() == kind).count();
        let ends = count(Kind::DispatchEnd) + count(Kind::DispatchRejected) + count(Kind::Settled);
        require(ends == 1 && count(Kind::Outcome) == 1, "promise 7: a record does not end exactly once")?;
        if self.database.signs {
            let keys = Keyring::of(key("gate").public());
            keyturn_record::verify(&record.signed, &keys).map_err(|failure| format!("promise 7: {failure}"))?;
            let mut edited = record.state.clone();
            edited[self.random.usize(..record.state.len())] ^= 1;
            require(
                Stream::open(&record.signed, Some(&edited), &keys).is_err(),
                "promise 6: an edited row would be believed",
            )?;
            self.meet("record verified");
        }
        Ok(())
    }
}
