//! What goes wrong.

use std::time::Duration;

use keyturn_base::time::Time;

use crate::history::History;
use crate::task::Task;
use crate::tool::LONGEST_SKEW;

impl History {
    pub fn goes_wrong(&mut self) -> bool {
        self.random.u8(..100) < self.storm
    }

    pub fn rarely_goes_wrong(&mut self) -> bool {
        self.random.u16(..400) < self.storm.into()
    }

    pub fn mishap(&mut self) -> Option<u8> {
        self.goes_wrong().then(|| self.random.u8(..5))
    }

    pub fn clock(&self, node: usize) -> Time {
        Time(self.time.0 + self.nodes[node].skew)
    }

    pub fn do_harm(&mut self) {
        let node = self.any_node();
        match self.random.u8(..20) {
            0..5 => self.crash(node),
            5..7 => {
                self.meet("freeze");
                self.nodes[node].frozen_until = self.time + Duration::from_secs(self.random.u64(1..20));
            }
            7..10 => {
                self.meet("clock jump");
                let longest = LONGEST_SKEW.as_millis() as i64;
                self.nodes[node].skew = self.random.i64(-longest..=longest);
            }
            // Everything stalls: past a lease, or even past the tool's memory of a key.
            10..19 => self.time = self.time + Duration::from_secs(self.random.u64(1..12)),
            _ => self.time = self.time + Duration::from_secs(self.random.u64(30..200)),
        }
    }

    fn crash(&mut self, node: usize) {
        self.meet("crash");
        self.tasks.retain(|(owner, task)| *owner != node || !task.is_on_its_node());
        for (_, task) in self.tasks.iter_mut().filter(|(owner, _)| *owner == node) {
            if let Task::Arrive { caller, .. } = task {
                *caller = None;
            }
        }
        let now = self.clock(node);
        (self.nodes[node].booted_at, self.nodes[node].frozen_until) = (now, self.time);
        if self.nodes.len() == 1 {
            self.database.wake(now, |action| !action.state().is_stoppable());
        }
    }

    pub fn calm_down(&mut self) {
        self.note(|| "the faults stop".to_owned());
        self.storm = 0;
        self.lift_brakes();
        for node in &mut self.nodes {
            (node.rules, node.skew, node.frozen_until) = (self.database.rules, 0, self.time);
        }
    }
}
