//! What the engine does around the machine, cut at every point where something else could come between.

use std::rc::Rc;

use keyturn_base::jws;
use keyturn_base::keys::Keyring;
use keyturn_base::salt::Salt;
use keyturn_base::time::{SteadyTime, Time};
use keyturn_core::machine::{Command, Commit, Effect, Input, NoStep, Steps, Submission, Successor, Version, World};
use keyturn_core::model::{AmendTerms, Answer, Code, Document, Fence, Fields, State, amended, receipt};
use serde_json::json;

use crate::audit::{Verdict, is_resent};
use crate::database::Row;
use crate::history::History;
use crate::rules::{Evaluation, Rules, draws, key};
use crate::task::Task;
use crate::tool::{LONGEST_DELAY, is_idempotent};

impl History {
    pub fn perform(&mut self, node: usize, task: Task) -> Verdict {
        match task {
            Task::Load { id, command } => {
                let (row, rules) = (self.database.rows.get(&id).cloned(), self.nodes[node].rules);
                self.tasks
                    .extend(row.map(|row| (node, Task::Commit { row, command: Some(command), facts: None, rules })));
            }
            Task::Commit { row, command, facts, rules } => {
                let submission = || Input::Submission(Submission { facts, ..Submission::default() });
                return self.commit(node, row, command.map_or_else(submission, Input::Command), rules);
            }
            Task::Release { row, effect: Effect::Observe } => {
                self.tasks.push((node, Task::Observe { row, turn: self.read_turn(), reading: None }))
            }
            Task::Observe { row, turn, reading } => {
                let (facts, rules) = (self.observe(turn, self.clock(node)), self.nodes[node].rules);
                match reading {
                    _ if row.version == 0 => {
                        self.tasks.push((node, Task::Commit { row, command: None, facts: Some(facts), rules }))
                    }
                    Some(reading) => self.report(node, row, Command::LookedUp { reading, facts: Some(facts) }),
                    None => self.report(node, row, Command::Observed { facts }),
                }
            }
            Task::Release { row, effect: Effect::Call(fence) } => return self.call(node, row, &fence),
            Task::Release { row, effect: Effect::ReadBack { attempt } } => {
                let mishap = self.mishap();
                let reading = self.tool.read(&row.action.id, mishap);
                self.report(node, row, Command::ReadBack { attempt, reading });
            }
            Task::Release { row, effect: Effect::LookUp } => {
                let mishap = self.mishap();
                let reading = self.tool.look_up(&row.action.id, mishap);
                if draws(&row.action.tool) && row.action.code == Code::RestoreChecking {
                    self.tasks.push((node, Task::Observe { row, turn: self.read_turn(), reading: Some(reading) }));
                } else {
                    self.report(node, row, Command::LookedUp { reading, facts: None });
                }
            }
            Task::Release { row, effect: Effect::Fetch { .. } } => self.fetch(node, row),
            Task::Arrive { row, sent_at, caller } => self.arrive(node, row, sent_at, caller),
        }
        Ok(())
    }

    fn commit(&mut self, node: usize, row: Row, input: Input, rules: Rules) -> Verdict {
        let id = row.action.id.clone();
        let command = if let Input::Command(command) = &input { Some(command.clone()) } else { None };
        if self.database.version(&id) != row.version {
            self.meet("conflict");
            self.tasks.extend(command.map(|command| (node, Task::command(&id, command))));
            return Ok(());
        }
        let (steps, successor) = match self.step(node, &row, &input, rules)? {
            Ok(steps) => steps,
            Err(NoStep::Refused(refusal)) => {
                self.meet(refusal.reason.as_str());
                return Ok(());
            }
            Err(no_step) => panic!("{no_step:?}"),
        };
        if self.rarely_goes_wrong() {
            self.meet("commit failed");
            return Ok(());
        }
        let is_answered = !self.rarely_goes_wrong();
        for (before, step) in [(&row, &steps.own)].into_iter().chain(successor.as_ref().zip(steps.successors.as_ref()))
        {
            self.auditor.check_step(&self.database, before, step, rules, self.clock(node))?;
            if matches!(step.effect, Some(Effect::Call(_))) && !is_resent(&before.action) {
                let now = self.clock(node);
                self.auditor.check_quorums(&self.database, before, step, rules, now)?;
                let needs = || step.action.needs();
                for (has, what) in [
                    (needs().any(|it| it.rule.after.is_some()), "armed in stages"),
                    (needs().any(|it| !it.standing.is_empty()), "armed by standing"),
                    (!step.action.amendments.is_empty(), "armed as amended"),
                ] {
                    has.then(|| self.meet(what));
                }
            }
            self.check_facts(&before.action, step, input.observation())?;
            if step.action.facts.as_ref().is_some_and(|it| it.before.is_some()) && !step.action.voters.is_empty() {
                self.meet("votes voided");
            }
            step.events.iter().for_each(|event| self.meet(event.kind().as_str()));
            self.meet(step.refusal.as_ref().map_or(step.action.code.as_str(), |refusal| refusal.reason.as_str()));
            self.note(|| format!("node {node} took {id:.6} to {} by {command:?}", step.action.state()));
            if is_answered && step.refusal.is_none() {
                self.auditor.acknowledge(&id, command.as_ref());
            }
        }
        let Commit { own, successor: first, shared, next_in_turn, .. } = steps.into_commit(&row.action);
        self.tasks.extend(
            next_in_turn.iter().filter(|_| is_answered).map(|next| (node, Task::command(next, Command::Called))),
        );
        self.database.write_shared(shared);
        for (before, Version { action, events, effect }) in Some(row).zip(own).into_iter().chain(successor.zip(first)) {
            let row = self.database.write(&before, action, events, self.clock(node));
            self.tasks.extend(effect.filter(|_| is_answered).map(|effect| (node, Task::Release { row, effect })));
        }
        if !is_answered {
            self.meet("commit answer lost");
            self.tasks.extend(command.map(|command| (node, Task::command(&id, command))));
        }
        Ok(())
    }

    /// The action's step, and its successor's if it has just got one.
    fn step(
        &mut self,
        node: usize,
        row: &Row,
        input: &Input,
        rules: Rules,
    ) -> Result<Result<(Steps, Option<Row>), NoStep>, String> {
        let (evaluation, directory) = (Evaluation::new(rules, &row.document), rules.directory());

        let successor = successor_of(row, input);
        let its_evaluation = successor.as_ref().map(|it| Evaluation::new(rules, &it.document));
        let next = successor.as_ref().zip(its_evaluation.as_ref());
        let next = next.map(|(it, evaluation)| Successor {
            proposed: &it.action,
            parent: it.document.parent.as_ref(),
            evaluation,
        });
        let mut keys = input.reads(&row.action, &evaluation, directory);
        keys.extend(next.iter().flat_map(|it| it.reads(directory)));
        // An entry that cannot be read must stop the step, and not pass for absent.
        if !keys.is_empty() && self.rarely_goes_wrong() && self.random.bool() {
            keys.swap_remove(self.random.usize(..keys.len()));
        }
        let world = World {
            take_slot: &|| true,
            now: self.clock(node),
            steady: SteadyTime { boot: node as u64, uptime_ms: self.time.0, time: self.time },
            booted_at: self.nodes[node].booted_at,
            nonce: self.random.u128(..).to_be_bytes(),
            directory,
            gate_keys: &Keyring::default(),
            evaluation: &evaluation,
            shared: self.database.load(keys.clone()),
        };
        let real = world.shared.clone();
        let guessed = input.take(&row.action, None, next, World { shared: self.last_seen.guess(&keys), ..world });
        let steps = input.take(&row.action, None, next, world);
        let verdict = self.check_guess(guessed.ok(), steps.as_ref().ok(), &real);
        verdict.map(|()| steps.map(|steps| (steps, successor.clone())))
    }

    fn call(&mut self, node: usize, row: Row, fence: &Fence) -> Verdict {
        let attempt = fence.attempt();
        let answered = |answer| Command::Answered { attempt, answer, reading: None };
        if fence.expires_at() <= self.clock(node) || self.goes_wrong() {
            self.report(node, row, answered(Answer::not_taken("it was not sent")));
            return Ok(());
        }
        self.auditor.check_request(&self.database, &row, fence)?;
        let arrival = |caller| (node, Task::Arrive { row: row.clone(), sent_at: self.time, caller });
        let (awaited, late) = (arrival(Some(attempt)), arrival(None));
        if self.goes_wrong() {
            self.meet("late request");
            self.tasks.push(late);
            self.report(node, row, answered(Answer::unanswered("it timed out")));
        } else {
            self.tasks.push(awaited);
        }
        Ok(())
    }

    fn arrive(&mut self, node: usize, row: Row, sent_at: Time, caller: Option<u32>) {
        let (action, mishap) = (row.action.clone(), self.mishap());
        if caller.is_none() && self.storm > 0 && self.random.u8(..4) > 0 {
            return self.tasks.push((node, Task::Arrive { row, sent_at, caller }));
        }
        let is_lost = self.time.since(sent_at) > LONGEST_DELAY || self.rarely_goes_wrong();
        let answer = (!is_lost).then(|| self.tool.take(&action.tool, &action.id, self.time, mishap));
        self.note(|| format!("the tool met {:.6} with {answer:?}", action.id));
        let answer = answer.filter(|_| !self.goes_wrong()).unwrap_or_else(|| Answer::unanswered("it timed out"));
        let is_certain = matches!(answer, Answer::NotTaken { .. } | Answer::Refused(_));
        if !is_certain && is_idempotent(&action.tool) && self.rarely_goes_wrong() {
            self.meet("message doubled");
            self.tasks.push((node, Task::Arrive { row: row.clone(), sent_at, caller: None }));
        }
        let Some(attempt) = caller else { return };
        if matches!(answer, Answer::NotTaken { .. }) {
            self.auditor.excuse_request(&action.id);
        }
        let readback = Rules::Usual.directory().tools[&action.tool].readback;
        let is_prompt = !is_certain && readback.can_tell(matches!(answer, Answer::Accepted(_))) && !self.goes_wrong();
        let mishap = self.mishap();
        let reading = is_prompt.then(|| self.tool.read(&action.id, mishap));
        self.report(node, row, Command::Answered { attempt, answer, reading });
    }

    fn fetch(&mut self, node: usize, row: Row) {
        let claims = json!({
            "iss": "issuer", "aud": "simulation", "tenant": "t", "kind": "anomaly", "sub": row.action.digest,
            "policy": self.nodes[node].rules.directory().policy, "jti": self.random.u64(..).to_string(),
            "iat": self.time.seconds(), "exp": self.time.seconds() + 60, "verdict": "pass", "score": 0,
        });
        let answer =
            (!self.goes_wrong()).then(|| jws::sign(key("issuer"), receipt::TYPE, &claims)).ok_or_else(String::new);
        self.report(node, row, Command::Fetched { answers: vec![("issuer".to_owned(), answer)] });
    }

    /// The action is taken to be as the effect left it, until the commit says otherwise.
    fn report(&mut self, node: usize, row: Row, command: Command) {
        if self.rarely_goes_wrong() {
            self.meet("message doubled");
            self.tasks.push((node, Task::command(&row.action.id, command.clone())));
        }
        self.tasks
            .push((node, Task::Commit { row, command: Some(command), facts: None, rules: self.nodes[node].rules }));
    }
}

fn successor_of(row: &Row, input: &Input) -> Option<Row> {
    let goes_on = |route| row.document.successor(&row.action, route, Salt([2; 16]));
    let fields = match input {
        Input::Command(Command::Amend { signed, .. }) => Fields {
            arguments: amended(&row.document.arguments, &AmendTerms::read(signed).ok()?.changes),
            ..goes_on(None)
        },
        _ => (row.action.state() == State::Deferred).then(|| goes_on(row.action.awaited_route.clone()))?,
    };
    Some(Row::proposed(Rc::new(Document::new(fields))))
}
