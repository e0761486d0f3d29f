//! What the agent, the approvers and the operator do, honestly or not.

use std::rc::Rc;
use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_base::proof::Proof;
use keyturn_core::machine::Command;
use keyturn_core::model::{Action, Ballot, Resolution, State, Statement, StatementType, Verdict, Vote};
use keyturn_core::rules::Caller;
use keyturn_core::shared::{Brake, BrakeOutcome, BrakeTerms, entries};

use crate::database::Row;
use crate::history::History;
use crate::rules::{PEOPLE, Rules, TIMEOUT, draws, key};
use crate::task::Task;

pub fn operator() -> Caller {
    Caller::Person("olga".to_owned())
}

impl History {
    pub fn act_as_somebody(&mut self) {
        let open = self.database.rows.values().filter(|row| !row.action.sealed).map(|row| row.action.clone());
        let action = self.random.choice(open.collect::<Vec<_>>());
        match (self.random.u8(..100), action) {
            (0..2, _) => self.set_brake(),
            (2..5, _) => self.lift_brakes(),
            (5, _) => self.reload(),
            (6..12, _) => {
                let node = self.any_node();
                self.nodes[node].rules = self.database.rules;
            }
            (12, _) if self.random.bool() => {
                self.meet("key revoked");
                self.database
                    .edit_shared(|shared| shared.set(entries::revoked_at(key("ana").public().into()), &self.time));
                self.auditor.revoked.insert("ana");
            }
            (13..15, Some(action)) => self.send(&action, Command::Cancel { by: operator(), reason: String::new() }),
            (15..25, Some(action)) => self.send(&action, Command::Resume { by: operator(), reason: String::new() }),
            (25..40, Some(action)) if action.state() == State::InDoubt => self.resolve(&action),
            (25..80, Some(action)) if action.approval.is_some() => self.vote(&action),
            _ => self.submit(),
        }
    }

    pub fn send(&mut self, action: &Action, command: Command) {
        let times = if self.rarely_goes_wrong() { 2 } else { 1 };
        for _ in 0..times {
            let node = self.any_node();
            self.tasks.push((node, Task::command(&action.id, command.clone())));
        }
    }

    /// The agent keeps its keys, so this may well be a retry.
    fn submit(&mut self) {
        let (node, call) = (self.any_node(), self.random.usize(..self.calls.len()));
        let row = Row::proposed(Rc::clone(&self.calls[call]));
        let task = match draws(&row.action.tool) && self.random.bool() {
            true => Task::Observe { row, turn: self.read_turn(), reading: None },
            false => Task::Commit { row, command: None, facts: None, rules: self.nodes[node].rules },
        };
        self.tasks.push((node, task));
    }

    fn vote(&mut self, action: &Action) {
        let Some(approval) = &action.approval else { return };
        let among = if self.random.u8(..4) == 0 { PEOPLE.len() } else { 3 };
        let person = PEOPLE[self.random.usize(..among)];
        let statement = Statement {
            kind: StatementType::V1,
            deployment: "simulation".to_owned(),
            action: action.digest,
            decision: approval.decision,
            person: person.to_owned(),
            verdict: if self.random.u8(..25) == 0 { Verdict::Reject } else { Verdict::Approve },
            note: String::new(),
            expires_at: approval.expires_at.to_string(),
        };
        let mut by = Caller::Person(person.to_owned());
        let vote = match self.random.u8(..40) {
            0 => statement.sign(key("gate")),
            1 => Statement { action: Digest::of("another"), ..statement }.sign(key(person)),
            2 => {
                let signature = key("gate").sign(statement.canonical().as_bytes());
                Vote { statement, proof: Proof::Key { key: key(person).public(), signature } }
            }
            kind => {
                by = if kind == 3 { Caller::Agent("agent".to_owned()) } else { by };
                if statement.verdict == Verdict::Approve && kind != 3 {
                    self.auditor.approvals.insert((action.digest, approval.decision, person));
                }
                statement.sign(key(person))
            }
        };
        self.send(action, Command::Vote { by, ballot: Ok(Box::new(Ballot { vote, enrolment: None })) });
    }

    /// The operator looks at the tool and tells the truth, which a request that is still on its way may overturn.
    fn resolve(&mut self, action: &Action) {
        let resolution = if self.tool.has_acted(&action.id) { Resolution::Happened } else { Resolution::Absent };
        self.send(action, Command::Resolve { by: operator(), resolution, reason: String::new(), result: None });
    }

    pub fn resolve_every_doubt(&mut self) {
        self.time = self.time + TIMEOUT + crate::tool::LONGEST_SKEW;
        let actions: Vec<_> = self.database.rows.values().map(|row| row.action.clone()).collect();
        actions.iter().filter(|action| action.state() == State::InDoubt).for_each(|action| self.resolve(action));
    }

    fn set_brake(&mut self) {
        self.meet("brake set");
        let approval = (self.random.u8(..3) == 0).then(|| "finance".to_owned());
        let terms = BrakeTerms {
            agent: None,
            tool: None,
            task: None,
            outcome: if approval.is_some() {
                BrakeOutcome::RequireApproval
            } else {
                [BrakeOutcome::Block, BrakeOutcome::Hold][self.random.usize(..2)]
            },
            approval,
            reason: String::new(),
            until: self.random.bool().then(|| self.time + Duration::from_secs(10)),
            cancel_pending: self.random.u8(..5) == 0,
        };
        let brake =
            Brake { id: self.random.u64(..).to_string(), terms, set_by: "olga".to_owned(), created_at: self.time };
        self.database.set_brakes([self.database.brakes.clone(), vec![brake]].concat());
        let actions: Vec<_> = self.database.rows.values().map(|row| row.action.clone()).collect();
        actions
            .iter()
            .filter(|action| action.state().is_stoppable())
            .for_each(|action| self.send(action, Command::Braked));
    }

    /// One node reloads. The others miss it for a while.
    fn reload(&mut self) {
        self.meet("reload");
        let (node, rules) = (self.any_node(), Rules::ALL[self.random.usize(..Rules::ALL.len())]);
        self.database.put_in_force(rules);
        self.nodes[node].rules = rules;
        let waiting = self.database.rows.values().filter(|row| row.action.state().is_stoppable());
        let recheck = || Command::Recheck { newcomers: Default::default() };
        self.tasks.extend(waiting.map(|row| (node, Task::command(&row.action.id, recheck()))));
    }
}
