//! One history: a stormy part in which anything may come next, and a calm one in which everything must settle.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use keyturn_base::time::Time;
use keyturn_core::machine::Command;
use keyturn_core::model::{Document, State};
use keyturn_core::shared::LastSeen;

use crate::account::Account;
use crate::audit::{Auditor, Verdict};
use crate::database::Database;
use crate::rules::{self, Rules};
use crate::task::{Node, Task};
use crate::tool::Tool;

const SIGN_EVERY: u64 = 32;
const RESTORE_EVERY: u64 = 3;
const FACTS_EVERY: u64 = 5;
const APPROVERS_EVERY: u64 = 7;
/// Longer than any action may wait.
const CALM_FOR: Duration = Duration::from_secs(700);
/// An action in doubt is read back for ever. A few calm readbacks show that it has nothing more to learn.
const CALM_POLLS: usize = 3;
const MOST_CALM_STEPS: usize = 3000;

pub struct History {
    pub random: fastrand::Rng,
    /// The true time, which nobody in the history knows.
    pub time: Time,
    /// Of a hundred chances to go wrong, how many do. 0 in the calm.
    pub storm: u8,
    pub database: Database,
    pub nodes: Vec<Node>,
    /// What could happen next, each with its node.
    pub tasks: Vec<(usize, Task)>,
    pub tool: Tool,
    pub account: Account,
    pub calls: Vec<Rc<Document>>,
    pub auditor: Auditor,
    pub last_seen: LastSeen,
    /// A copy that may be restored, with what had been acknowledged by then.
    pub backup: Option<(Database, Auditor)>,
    has_restores: bool,
    has_approvers: bool,
    pub met: BTreeMap<&'static str, u64>,
    pub trace: Option<Vec<String>>,
}

impl History {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let (mut random, time) = (fastrand::Rng::with_seed(seed), Time(1_800_000_000_000));
        // Calls on one account must meet often enough to race.
        let (others, drawing) = rules::TOOLS.split_at(6);
        let tools = if seed % FACTS_EVERY == 1 { drawing } else { others };
        let mut history = Self {
            has_approvers: seed % APPROVERS_EVERY < 2,
            time,
            storm: random.u8(5..45),
            database: Database::new(seed.is_multiple_of(SIGN_EVERY)),
            nodes: vec![
                Node { rules: Rules::Usual, booted_at: time, skew: 0, frozen_until: time };
                random.usize(1..=3)
            ],
            tasks: Vec::new(),
            tool: Tool::default(),
            account: Account::default(),
            calls: (0..random.usize(1..=4)).map(|key| rules::document(key, tools, &mut random).into()).collect(),
            auditor: Auditor::default(),
            last_seen: LastSeen::default(),
            backup: None,
            has_restores: seed.is_multiple_of(RESTORE_EVERY),
            met: BTreeMap::new(),
            trace: is_traced.then(Vec::new),
            random,
        };
        if history.has_approvers {
            let tool = history.calls[0].tool.clone();
            history.calls = history
                .calls
                .iter()
                .map(|call| rules::for_approvers(call, &tool, &mut history.random).into())
                .collect();
        }
        history
    }

    pub fn run(&mut self) -> Verdict {
        for _ in 0..self.random.usize(30..160) {
            self.time = self.time + Duration::from_millis(self.random.u64(..200));
            match self.random.u8(..100) {
                0..62 if !self.tasks.is_empty() => self.run_a_task()?,
                0..20 | 62..72 => self.tick(),
                72..80 => self.do_harm(),
                80..83 if self.has_restores => self.back_up_or_restore(),
                83..86 if rules::draws(&self.calls[0].tool) => self.change_the_account(),
                _ => {
                    if !(self.has_approvers && self.act_as_an_approver()) {
                        self.act_as_somebody()
                    }
                }
            }
        }
        self.calm_down();
        self.settle()?;
        self.auditor.check_doubts(&self.database, &self.tool)?;
        self.resolve_every_doubt();
        self.settle()?;
        self.audit_the_end()
    }

    pub fn meet(&mut self, what: &'static str) {
        *self.met.entry(what).or_default() += 1;
        self.note(|| what.to_owned());
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{} {}", self.time, line()));
        }
    }

    pub fn any_node(&mut self) -> usize {
        self.random.usize(..self.nodes.len())
    }

    fn run_a_task(&mut self) -> Verdict {
        let index = self.random.usize(..self.tasks.len());
        let (node, task) = &self.tasks[index];
        if task.is_on_its_node() && self.time < self.nodes[*node].frozen_until {
            return Ok(());
        }
        let (node, task) = self.tasks.swap_remove(index);
        self.perform(node, task)
    }

    /// No claim keeps two nodes from taking the same due action.
    fn tick(&mut self) {
        let node = self.any_node();
        let now = self.clock(node);
        let due = self.database.rows.values().filter(|row| row.action.due_at.is_some_and(|due_at| due_at <= now));
        self.tasks.extend(due.map(|row| (node, Task::command(&row.action.id, Command::Tick))));
    }

    fn settle(&mut self) -> Verdict {
        let (end, mut polls) = (self.time + CALM_FOR, BTreeMap::<String, usize>::new());
        for _ in 0..MOST_CALM_STEPS {
            if !self.tasks.is_empty() {
                self.run_a_task()?;
                continue;
            }
            let rows =
                self.database.rows.values().filter(|row| polls.get(&row.action.id).is_none_or(|n| *n < CALM_POLLS));
            let next = rows.filter_map(|row| Some((row.action.due_at?, row.action.clone()))).min_by_key(|(at, _)| *at);
            let Some((due_at, action)) =
                next.filter(|(due_at, action)| *due_at < end || !action.state().is_stoppable())
            else {
                return Ok(());
            };
            *polls.entry(action.id.clone()).or_default() +=
                usize::from(action.state() == State::InDoubt || action.sealed);
            self.time = self.time.max(due_at);
            let node = self.any_node();
            self.tasks.push((node, Task::command(&action.id, Command::Tick)));
        }
        Err("settling: the gate is still busy long after the faults stopped".to_owned())
    }
}
