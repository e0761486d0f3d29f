//! A backup, and later its restore. The gate is taken to notice it, and the operator to follow the manual.

use std::time::Duration;

use keyturn_core::machine::Command;
use keyturn_core::model::{Action, Code, Resolution, ids_if_amended};
use keyturn_core::rules::Readback;
use keyturn_core::shared::{Brake, BrakeOutcome, BrakeTerms, Restore, SET_BY, entries};

use crate::history::History;
use crate::people::operator;
use crate::rules::Rules;
use crate::task::Task;
use crate::tool::LONGEST_SKEW;

impl History {
    pub fn back_up_or_restore(&mut self) {
        match self.backup.take() {
            None => self.backup = Some((self.database.clone(), self.auditor.clone())),
            Some((database, auditor)) => {
                let lost = std::mem::replace(&mut self.database, database);
                self.auditor.go_back_to(auditor);
                self.restore(lost.rows.into_keys().collect());
            }
        }
    }

    fn restore(&mut self, known_before: Vec<String>) {
        self.meet("restore");
        // Every node is stopped for it, and that takes longer than any request lives or any clock is off.
        self.tasks.clear();
        self.time = self.time + LONGEST_SKEW * 2 + Duration::from_secs(1);
        let rules = self.database.rules;
        for node in &mut self.nodes {
            (node.rules, node.booted_at, node.skew, node.frozen_until) = (rules, self.time, 0, self.time);
        }
        let restore = Restore { lost_from: None, noticed_at: self.time, is_braked: true };
        self.database.edit_shared(|shared| shared.set(entries::restore(), &restore));
        let terms = BrakeTerms {
            agent: None,
            tool: None,
            task: None,
            outcome: BrakeOutcome::Hold,
            approval: None,
            reason: String::new(),
            until: None,
            cancel_pending: false,
        };
        let hold = Brake { id: "restore".to_owned(), terms, set_by: SET_BY.to_owned(), created_at: self.time };
        self.database.set_brakes([self.database.brakes.clone(), vec![hold]].concat());
        self.database.wake(self.time, |action| Code::UNSENT.contains(&action.code));
        self.auditor.outlived.extend(known_before.into_iter().filter(|id| self.tool.has_acted(id)));
    }

    /// What only a person can find out: which actions ran at a tool that the gate cannot ask. Says whether any is left.
    fn decide_what_is_left(&mut self) -> bool {
        let directory = Rules::Usual.directory();
        let mut is_left = false;
        for call in self.calls.clone() {
            let action = Action::proposed(&call, Vec::new());
            let ran = [call.action_id()]
                .into_iter()
                .chain(ids_if_amended("simulation", &action).take(3))
                .filter(|id| self.auditor.outlived.contains(id));
            for id in ran.filter(|_| directory.tools[&call.tool].readback != Readback::Settles).collect::<Vec<_>>() {
                let state = self.database.rows.get(&id).map(|row| row.action.state());
                is_left |= state.is_none_or(|state| state.is_stoppable());
                if state.is_some_and(|state| state.is_stoppable()) {
                    let (resolution, node) = (Resolution::Happened, self.any_node());
                    let resolve = Command::Resolve { by: operator(), resolution, reason: String::new(), result: None };
                    self.tasks.push((node, Task::command(&id, resolve)));
                }
            }
        }
        is_left
    }

    /// The hold stays for as long as something is left to decide.
    pub fn lift_brakes(&mut self) {
        let is_left = !self.auditor.outlived.is_empty() && self.decide_what_is_left();
        let kept = self.database.brakes.iter().filter(|brake| is_left && brake.set_by == SET_BY).cloned().collect();
        self.database.set_brakes(kept);
        self.database.wake(self.time, |action| matches!(action.code, Code::BrakeHolding | Code::EffectUnknown));
    }
}
